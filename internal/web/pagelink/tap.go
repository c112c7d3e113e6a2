package pagelink

import (
	"context"
	"crypto/sha256"
	"encoding/hex"
	"net/http"
	"net/url"
	"strconv"
	"strings"
	"time"

	"github.com/google/uuid"

	"github.com/vigil-health/vigil/internal/paging"
	"github.com/vigil-health/vigil/internal/paging/response"
	"github.com/vigil-health/vigil/internal/platform/auth"
	"github.com/vigil-health/vigil/internal/platform/postgres"
	"github.com/vigil-health/vigil/internal/platform/postgres/models"
	"github.com/vigil-health/vigil/internal/problem"
	"github.com/vigil-health/vigil/internal/web"
)

// longestForm has room for the longest note, in any script.
const longestForm = 16 << 10

// tap is the press of a button, and what came of it.
type tap struct {
	note string
	// recorded is the step that it made, if it made one.
	recorded uuid.UUID
	err      error
}

func (h handler) takeTap(w http.ResponseWriter, r *http.Request, id uuid.UUID) tap {
	r.Body = http.MaxBytesReader(w, r.Body, longestForm)
	form, err := web.ReadForm(r)
	if err != nil {
		return tap{err: err}
	}
	ctx := r.Context()
	tapped := tap{note: form.Get("note")}
	// A browser sends a form again when its tab is reloaded, which must not bring back a step that was taken back.
	holder := auth.Principal{Name: "page " + id.String(), Role: auth.Recipient}
	tapped.recorded, tapped.err = web.Once(ctx, h.db, holder, keyOf(form), id, func(tx *postgres.Tx) (uuid.UUID, error) {
		return h.act(ctx, tx, id, form)
	})
	return tapped
}

// keyOf is the same for the same button and words on one drawing of the form. It is empty for a program's request.
func keyOf(form url.Values) string {
	if form.Get("drawing") == "" {
		return ""
	}
	sum := sha256.Sum256([]byte(form.Encode()))
	return hex.EncodeToString(sum[:])
}

func (h handler) act(ctx context.Context, tx *postgres.Tx, id uuid.UUID, form url.Values) (recorded uuid.UUID, err error) {
	page, _, err := paging.ReadPage(ctx, tx, id)
	if err != nil {
		return uuid.Nil, err
	}
	if h.hasExpired(tx, page) {
		return uuid.Nil, errExpired
	}
	note, err := response.TidyNote(form.Get("note"))
	if err != nil {
		return uuid.Nil, err
	}
	switch {
	case form.Has("step"):
		return h.respond(ctx, tx, page, form)
	case form.Has("withdraw"):
		return uuid.Nil, h.withdraw(ctx, tx, page, form.Get("withdraw"), note)
	case form.Get("answer") == "acknowledge":
		return uuid.Nil, h.paging.Acknowledge(ctx, tx, recipientOf(page), id, note)
	case form.Get("answer") == "decline":
		return uuid.Nil, h.paging.Decline(ctx, tx, recipientOf(page), id, note)
	default:
		return uuid.Nil, problem.Invalid("answer", "the answer must be acknowledge or decline")
	}
}

func (h handler) responses() response.Service { return response.Service{Policy: h.paging.Policy} }

func (h handler) respond(ctx context.Context, tx *postgres.Tx, page models.Page, form url.Values) (uuid.UUID, error) {
	step, choice, _ := strings.Cut(form.Get("step"), ":")
	report := response.Report{Step: response.Step(step), Choice: response.Choice(choice), Note: form.Get("note")}
	if ago := form.Get("minutes_ago"); ago != "" {
		minutes, err := strconv.ParseUint(ago, 10, 16)
		if err != nil {
			return uuid.Nil, problem.Invalid("minutes_ago", "is not a number of minutes")
		}
		report.At = tx.Now.Add(-time.Duration(minutes) * time.Minute)
	}
	receipt, err := h.responses().ToPage(ctx, tx, recipientOf(page), page.ID, report)
	return receipt.ID, err
}

// withdraw takes back only what was recorded from this page, since a link does not say who holds it.
func (h handler) withdraw(ctx context.Context, tx *postgres.Tx, page models.Page, named, reason string) error {
	refusal := problem.Forbidden("only a step that was recorded from this page can be taken back here; use the patient's chart")
	id, err := uuid.Parse(named)
	if err != nil || page.EncounterID == nil {
		return refusal
	}
	step, err := response.Get(ctx, tx, *page.EncounterID, id)
	if err != nil {
		return err
	}
	if !isFrom(step, page) {
		return refusal
	}
	_, err = h.responses().Withdraw(ctx, tx, recipientOf(page), step.EncounterID, id, reason)
	return err
}

func isFrom(step response.Response, page models.Page) bool {
	return step.PageID != nil && *step.PageID == page.ID
}
