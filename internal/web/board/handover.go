package board

import (
	"context"
	"errors"
	"net/http"
	"slices"
	"strings"
	"time"

	"github.com/vigil-health/vigil/internal/clinical"
	"github.com/vigil-health/vigil/internal/clinical/escalation"
	"github.com/vigil-health/vigil/internal/clinical/triage"
	"github.com/vigil-health/vigil/internal/platform/access"
	"github.com/vigil-health/vigil/internal/platform/auth"
	"github.com/vigil-health/vigil/internal/platform/postgres"
	"github.com/vigil-health/vigil/internal/platform/wards"
	"github.com/vigil-health/vigil/internal/problem"
	"github.com/vigil-health/vigil/internal/web"
	"github.com/vigil-health/vigil/internal/web/board/boarddb"
)

const (
	usualShift   = 12 * time.Hour
	longestShift = 96 * time.Hour

	handoverRead postgres.Action = "handover.read"
)

var errTooMany = problem.Invalid("ward", "there are over %d patients, which is too many for one hand-over; choose a ward", mostOnOneBoard)

// Handover is what the next shift needs to know. Each time in it has the offset of the ward that it is about.
type Handover struct {
	Ward     string            `json:"ward,omitempty"`
	Role     escalation.Role   `json:"role,omitempty"`
	Since    time.Time         `json:"since" doc:"The start of the shift."`
	MadeAt   time.Time         `json:"made_at"`
	Late     bool              `json:"running_late" doc:"Scores may be out of date, and pages may not be going out."`
	Shadow   bool              `json:"shadow" doc:"The ward's pages are recorded and not sent."`
	Notices  []HandoverAlert   `json:"notices" doc:"Alerts about no stay, such as a silent feed or a result for someone who is not admitted."`
	Patients []HandoverPatient `json:"patients" doc:"Worst first."`
	Left     []HandoverPatient `json:"left" doc:"Those who left during the shift, and about whom nothing pages."`

	// subjects are whom it shows, for the audit trail.
	subjects []subject
}

type handoverQuery struct {
	Ward  string    `query:"ward" maxLength:"200" doc:"Without one, all of the caller's wards."`
	Role  string    `query:"role" maxLength:"200" doc:"A role that the policy pages. It keeps the patients about whom it was paged in the shift, or may be now."`
	Since time.Time `query:"since" doc:"The start of the shift: 12 h ago by default, and at most 96 h."`
}

// handoverScope is a query that has been checked.
type handoverScope struct {
	ward  wards.Filter
	role  escalation.Role
	since time.Time
}

type handoverPage struct {
	Handover
	TooMany bool
	Wards   []wards.Summary
	Roles   []escalation.Role
	Hours   int
	Spans   []int
}

func (p handoverPage) wardShown() string { return p.Ward }

func (b *Board) handoverRoutes() {
	page(b, "GET /handover", web.Clinical, "handover", b.loadHandoverPage)
	web.Route(b.Router, web.Operation{
		Route: "GET /handover", Summary: "Read the hand-over of a ward or a role, worst first", Roles: web.Clinical,
	}, func(ctx context.Context, _ auth.Principal, in *handoverQuery) (*web.Reply[Handover], error) {
		return web.ReplyWith(b.showHandover(ctx, *in))
	})
}

func (b *Board) loadHandoverPage(r *http.Request) (handoverPage, error) {
	ctx := r.Context()
	shown := handoverPage{Spans: []int{4, 8, 12, 16, 24, 72}, Roles: b.wardRoles()}
	shown.Hours = chosenNumber(r, "hours", shown.Spans, int(usualShift.Hours()))
	var err error
	shown.Wards, err = b.wardsInReach(ctx)
	if err != nil {
		return shown, err
	}
	asked := r.URL.Query()
	since := postgres.Now().Add(-time.Duration(shown.Hours) * time.Hour)
	shown.Handover, err = b.showHandover(ctx, handoverQuery{Ward: asked.Get("ward"), Role: asked.Get("role"), Since: since})
	if errors.Is(err, errTooMany) {
		shown.TooMany = true
		return shown, nil
	}
	return shown, err
}

func (b *Board) showHandover(ctx context.Context, query handoverQuery) (Handover, error) {
	handover, err := b.readHandover(ctx, query)
	if err != nil {
		return Handover{}, err
	}
	return handover, b.viewings.auditEach(ctx, handoverRead, handover.subjects)
}

func (b *Board) wardsInReach(ctx context.Context) ([]wards.Summary, error) {
	all, err := wards.List(ctx, b.DB, b.Policy.Current())
	return slices.DeleteFunc(all, func(ward wards.Summary) bool { return !access.ReachOf(ctx).HasWard(ward.Name) }), err
}

// wardRoles are those that are paged about patients.
func (b *Board) wardRoles() (roles []escalation.Role) {
	for _, local := range b.Policy.Current().Locals() {
		paging := local.Paging
		paging.OperatorSteps = nil
		roles = append(roles, paging.Roles()...)
	}
	slices.Sort(roles)
	return slices.Compact(roles)
}

func (b *Board) checkHandoverQuery(ctx context.Context, query handoverQuery, now time.Time) (scope handoverScope, err error) {
	scope.since = query.Since
	switch {
	case query.Since.IsZero():
		scope.since = now.Add(-usualShift)
	case query.Since.After(now), now.Sub(query.Since) > longestShift:
		return scope, problem.Invalid("since", "must be within the past %.0f hours", longestShift.Hours())
	}
	if typed := strings.TrimSpace(query.Role); typed != "" {
		roles := b.wardRoles()
		found := slices.IndexFunc(roles, func(role escalation.Role) bool { return strings.EqualFold(string(role), typed) })
		if found < 0 {
			return scope, problem.Invalid("role", "nobody is paged about patients as %q; the roles are %q", typed, roles)
		}
		scope.role = roles[found]
	}
	scope.ward, err = b.findWard(ctx, query.Ward)
	return scope, err
}

// findWard refuses a misspelt ward, whose empty list would look like a quiet one's.
func (b *Board) findWard(ctx context.Context, typed string) (wards.Filter, error) {
	ward, err := wards.Find(ctx, b.DB, b.Policy.Current(), typed)
	if err != nil || ward.Name == "" {
		return ward, err
	}
	if err := access.ReachOf(ctx).CheckWard(ward.Name); err != nil {
		return ward, err
	}
	known, err := b.wardsInReach(ctx)
	if err != nil {
		return ward, err
	}
	if !slices.ContainsFunc(known, func(listed wards.Summary) bool { return listed.Name == ward.Name }) {
		return ward, problem.NotFound("there is no ward %.100q", typed)
	}
	return ward, nil
}

// readHandover audits nothing.
func (b *Board) readHandover(ctx context.Context, query handoverQuery) (Handover, error) {
	now := postgres.Now()
	scope, err := b.checkHandoverQuery(ctx, query, now)
	if err != nil {
		return Handover{}, err
	}
	stays, err := b.chooseStays(ctx, scope)
	if err != nil {
		return Handover{}, err
	}
	found, err := b.reader().loadNotices(ctx, area{ward: scope.ward.Name, within: withinReach(access.ReachOf(ctx))})
	if err != nil {
		return Handover{}, err
	}
	zone := b.Policy.For(scope.ward.Name).TimeZone.Location
	handover := Handover{
		Ward: scope.ward.Name, Role: scope.role, Since: scope.since.In(zone), MadeAt: now.In(zone), Late: found.Late, Shadow: found.Shadow,
		Notices: []HandoverAlert{}, Patients: []HandoverPatient{}, Left: []HandoverPatient{},
	}
	handover.addNotices(found)
	shift, err := b.reader().loadShift(ctx, stays, scope.since)
	if err != nil {
		return Handover{}, err
	}
	for _, p := range stays {
		told := shift.tell(p.patient)
		handover.subjects = append(handover.subjects, subject{id: p.ID})
		if p.hasLeft {
			handover.Left = append(handover.Left, told.asLeft())
			continue
		}
		handover.Patients = append(handover.Patients, told)
	}
	return handover, nil
}

// addNotices leaves out reminders to sign, which are no matter for the next shift.
func (h *Handover) addNotices(found notices) {
	found.ForStaff = slices.DeleteFunc(found.ForStaff, func(notice boarddb.BoardNoticesRow) bool { return notice.Rule == clinical.RuleSummaryUnsigned })
	h.subjects = append(h.subjects, found.subjects()...)
	for _, notice := range found.ForStaff {
		h.Notices = append(h.Notices, HandoverAlert{ID: notice.ID, Version: notice.Version, Summary: notice.Summary, Unanswered: triage.Status(notice.Status) == triage.Open})
	}
}

// Tally counts the patients who need someone.
func (h Handover) Tally() (counts Tally) {
	for _, p := range h.Patients {
		counts.count(p.Score.Risk, slices.ContainsFunc(p.Alerts, func(alert HandoverAlert) bool { return alert.Unanswered }),
			slices.ContainsFunc(p.Due, func(task HandoverTask) bool { return task.Overdue }))
	}
	return counts
}
