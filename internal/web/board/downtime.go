package board

import (
	"context"
	"crypto/sha256"
	"encoding/base64"
	"html/template"
	"io/fs"
	"slices"
	"strings"

	"github.com/vigil-health/vigil/internal/clinical"
	"github.com/vigil-health/vigil/internal/clinical/escalation"
	"github.com/vigil-health/vigil/internal/clinical/triage"
	"github.com/vigil-health/vigil/internal/paging/rota"
	"github.com/vigil-health/vigil/internal/platform/auth"
	"github.com/vigil-health/vigil/internal/problem"
	"github.com/vigil-health/vigil/internal/web"
)

// sheetReaders may fetch downtime sheets.
var sheetReaders = web.Roles{auth.Physician, auth.Nurse, auth.Downtime}

// A sheet is opened when Vigil is down, so it holds all that it needs.
var (
	sheetStyle  = joinFiles("static/base.css", "static/clinical.css", "static/handover.css")
	sheetScript = joinFiles("static/sheet-age.js")
)

func joinFiles(names ...string) string {
	var joined strings.Builder
	for _, name := range names {
		content, err := fs.ReadFile(files, name)
		if err != nil {
			panic(err) // they are built in
		}
		joined.Write(content)
	}
	return joined.String()
}

// DowntimeWard is a ward that has a downtime sheet.
type DowntimeWard struct {
	Ward string `json:"ward"`
}

type sheetQuery struct {
	Ward string `query:"ward" required:"true" maxLength:"200"`
}

type writtenSheet struct {
	ContentType string `header:"Content-Type"`
	Policy      string `header:"Content-Security-Policy"`
	Body        []byte
}

// downtimeSheet is a ward's hand-over, with whom to ring and room to chart.
type downtimeSheet struct {
	Handover
	OnCall []onCall
}

type onCall struct {
	Role   escalation.Role
	People []rota.Contact
}

func (s downtimeSheet) wardShown() string { return s.Ward }

func (downtimeSheet) Style() template.CSS { return template.CSS(sheetStyle) } //nolint:gosec // It is built in.

func (downtimeSheet) Script() template.JS { return template.JS(sheetScript) } //nolint:gosec // It is built in.

// Columns head a patient's paper chart: the board's, and whatever else their score needs from the bedside.
func (downtimeSheet) Columns(p HandoverPatient) []string {
	labels := overview{}.Columns()
	usual, _ := bedsideMeasures([]*clinical.ScoreTable{p.table})
	for _, measure := range usual {
		if p.table.Parameter(measure) != nil && !slices.Contains(columnMeasures(), string(measure)) {
			labels = append(labels, measure.Definition().Label)
		}
	}
	return labels
}

func (b *Board) downtimeRoutes() {
	web.Route(b.Router, web.Operation{
		Route: "GET /downtime-sheets", Summary: "List the wards whose downtime sheets the caller may fetch", Roles: sheetReaders,
	}, b.listDowntimeWards)
	web.Route(b.Router, web.Operation{
		Route: "GET /downtime-sheet", Summary: "Read a ward's downtime sheet, as one page to save and print", Roles: sheetReaders,
	}, b.writeDowntimeSheet)
}

// listDowntimeWards has the empty wards too, whose last sheets would otherwise go on naming patients.
func (b *Board) listDowntimeWards(ctx context.Context, _ auth.Principal, _ *struct{}) (*web.Reply[web.List[DowntimeWard]], error) {
	known, err := b.wardsInReach(ctx)
	list := web.List[DowntimeWard]{Items: []DowntimeWard{}}
	for _, ward := range known {
		list.Items = append(list.Items, DowntimeWard{ward.Name})
	}
	return web.ReplyWith(list, err)
}

func (b *Board) writeDowntimeSheet(ctx context.Context, by auth.Principal, in *sheetQuery) (*writtenSheet, error) {
	if err := problem.Require("ward", in.Ward); err != nil {
		return nil, err
	}
	var sheet downtimeSheet
	var err error
	sheet.Handover, err = b.readHandover(ctx, handoverQuery{Ward: in.Ward})
	if err != nil {
		return nil, err
	}
	sheet.OnCall, err = b.loadOnCall(ctx, sheet.Handover)
	if err != nil {
		return nil, err
	}
	html, err := layOut(b, "downtime.html", view[downtimeSheet]{frame{By: by, Now: sheet.MadeAt}, sheet})
	if err != nil {
		return nil, err
	}
	// A job fetches it every few minutes, so it is audited as a screen that redraws itself is.
	if err := b.viewings.audit(ctx, "downtime_sheet.read", sheet.subjectsInCare()); err != nil {
		return nil, err
	}
	hash := sha256.Sum256([]byte(sheetScript))
	policy := "default-src 'none'; style-src 'unsafe-inline'; script-src 'sha256-" + base64.StdEncoding.EncodeToString(hash[:]) + "'"
	return &writtenSheet{ContentType: "text/html; charset=utf-8", Policy: policy, Body: []byte(html)}, nil
}

// subjectsInCare leave out those who have left, whom a sheet does not show.
func (s downtimeSheet) subjectsInCare() []subject {
	return slices.DeleteFunc(slices.Clone(s.subjects), func(shown subject) bool {
		return slices.ContainsFunc(s.Left, func(p HandoverPatient) bool { return p.EncounterID == shown.id })
	})
}

// loadOnCall gives the ward's roles in the order in which they are called.
func (b *Board) loadOnCall(ctx context.Context, handover Handover) (roles []onCall, err error) {
	holders, err := rota.Rota{Policy: b.Policy}.OnCall(ctx, b.DB, handover.Ward, handover.MadeAt)
	if err != nil {
		return nil, err
	}
	paging := b.Policy.For(handover.Ward).Paging
	for _, step := range slices.Concat(paging.Steps, paging.Ladder(triage.ForWard, clinical.Urgent), paging.Ladder(triage.ForWard, clinical.Critical)) {
		for _, role := range step.Roles {
			isListed := slices.ContainsFunc(roles, func(listed onCall) bool { return listed.Role == role })
			if !isListed && role != escalation.Fallback {
				roles = append(roles, onCall{role, holders[role]})
			}
		}
	}
	return roles, nil
}
