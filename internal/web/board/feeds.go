package board

import (
	"encoding/json"
	"fmt"
	"net/http"
	"net/url"
	"slices"
	"strings"

	"github.com/google/uuid"

	"github.com/vigil-health/vigil/internal/format/terminology"
	"github.com/vigil-health/vigil/internal/intake/intakedb"
	"github.com/vigil-health/vigil/internal/platform/postgres"
	"github.com/vigil-health/vigil/internal/platform/postgres/models"
	"github.com/vigil-health/vigil/internal/web"
	"github.com/vigil-health/vigil/internal/web/api"
)

// glance is how much a page shows of a list that is not its main one.
const glance = 20

type feedsPage struct {
	web.List[api.HeldMessage]
	Summary api.HeldSummary
	Codes   web.List[api.SenderCode]
	Drugs   web.List[api.UnlistedTreatmentCode]
	Refused []intakedb.ListMessagesRow
	// Cause is the one that is chosen, of the Causes.
	Cause  string
	Causes []string

	mapped []intakedb.MappedCodesRow
}

// Senders are those that have something held.
func (p feedsPage) Senders() (senders []string) {
	for _, kind := range p.Summary.Kinds {
		senders = append(senders, kind.Sender)
	}
	slices.Sort(senders)
	return slices.Compact(senders)
}

type mappingsPage struct {
	web.List[api.SenderCode]
	Changes []api.CodeChange
}

func (b *Board) loadFeeds(r *http.Request) (feedsPage, error) {
	ctx := r.Context()
	asked := r.URL.Query()
	shown := feedsPage{Cause: asked.Get("cause"), Causes: []string{"unmapped", "unreadable", "not_admitted"}}
	var err error
	shown.List, err = api.ListHeldMessages(ctx, b.DB, web.Principal(ctx), api.HeldMessageQuery{
		ListParams: listParams(r, glance), Sender: asked.Get("sender"), Cause: shown.Cause, Code: asked.Get("code"),
	})
	if err != nil {
		return shown, err
	}
	shown.Summary, err = api.SummariseHeld(ctx, b.DB)
	if err != nil {
		return shown, err
	}
	shown.mapped, err = intakedb.New(b.DB).MappedCodes(ctx, shown.Senders())
	if err != nil {
		return shown, fmt.Errorf("read senders' codes: %w", err)
	}
	codes := web.ListParams{Limit: longList, Cursor: asked.Get("codes")}
	shown.Codes, err = api.ListCodes(ctx, b.DB, api.CodeQuery{ListParams: codes, Sender: asked.Get("sender"), Unmapped: true})
	if err != nil {
		return shown, err
	}
	drugs, err := api.ListUnlistedTreatmentCodes(ctx, b.DB, b.Policy, api.TreatmentCodeQuery{
		ListParams: web.ListParams{Limit: glance, Cursor: asked.Get("drugs")}, Sender: asked.Get("sender"), Intravenous: true,
	})
	if err != nil {
		return shown, err
	}
	shown.Drugs = drugs.Body
	shown.Refused, err = intakedb.New(postgres.ByValue(b.DB)).ListMessages(ctx, intakedb.ListMessagesParams{
		Before: uuid.Max, Status: "refused", Sender: asked.Get("sender"), RowLimit: glance,
	})
	return shown, err
}

func (b *Board) loadMappings(r *http.Request) (mappingsPage, error) {
	sender := r.URL.Query().Get("sender")
	codes, err := api.ListCodes(r.Context(), b.DB, api.CodeQuery{ListParams: listParams(r, longList), Sender: sender, Mapped: true})
	if err != nil {
		return mappingsPage{}, err
	}
	changes, err := api.ListCodeChanges(r.Context(), b.DB, api.CodeChangeQuery{ListParams: web.ListParams{Limit: glance}, Sender: sender})
	return mappingsPage{List: codes, Changes: changes.Items}, err
}

// mappingJSON is what a button gives the Map dialog.
func mappingJSON(code api.SenderCode) string {
	encoded, _ := json.Marshal(code) // it is plain data
	return string(encoded)
}

// CodeOf is that of some held results, with the mapping that it has, so that the dialog adds to that.
func (p feedsPage) CodeOf(kind api.HeldKind) api.SenderCode {
	system, name, _ := strings.Cut(kind.Code, "|")
	row := models.SenderCode{Sender: kind.Sender, System: system, Code: name, Label: kind.Label}
	for _, mapped := range p.mapped {
		if mapped.Sender == row.Sender && mapped.System == row.System && mapped.Code == row.Code {
			row.Measure = &mapped.Measure
			row.Details = mapped.Details
		}
	}
	code := api.SenderCodeOf(row)
	code.Reason = ""
	if meaning, _ := terminology.Lookup(terminology.NewCode(system, name)); meaning.Measure != "" {
		code.Reason = "its standard meaning is " + meaning.Measure.Definition().Label
	}
	return code
}

func kindJSON(kind api.HeldKind) string {
	encoded, _ := json.Marshal(map[string]string{"sender": kind.Sender, "cause": kind.Cause, "code": kind.Code}) // it is plain data
	return string(encoded)
}

func kindLink(kind api.HeldKind) string {
	return "?" + url.Values{"sender": {kind.Sender}, "cause": {kind.Cause}, "code": {kind.Code}}.Encode() + "#held"
}

func causeInWords(cause string) string {
	switch cause {
	case "unmapped":
		return "The code is not mapped"
	case "not_admitted":
		return "The patient is not admitted"
	default:
		return "The result cannot be read"
	}
}
