// Package response records what people do about a patient once they are called: that they are coming, have arrived,
// what they found and did, and the outcome. A step acknowledges what its maker was shown, and changes no alert otherwise.
package response

import (
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/google/uuid"

	"github.com/vigil-health/vigil/internal/clinical/escalation"
	"github.com/vigil-health/vigil/internal/clinical/triage"
	"github.com/vigil-health/vigil/internal/monitor/alerts"
	"github.com/vigil-health/vigil/internal/monitor/alerts/alertsdb"
	"github.com/vigil-health/vigil/internal/paging"
	"github.com/vigil-health/vigil/internal/paging/response/responsedb"
	"github.com/vigil-health/vigil/internal/platform/auth"
	"github.com/vigil-health/vigil/internal/platform/policies"
	"github.com/vigil-health/vigil/internal/platform/postgres"
	"github.com/vigil-health/vigil/internal/problem"
)

// doubleTap is for how long the same step from the same person is taken to be the first one again.
const doubleTap = 2 * time.Minute

// Service records responses, under the lock of the stay's alerts. Each is audited, without its words.
type Service struct{ Policy *policies.Live }

// Receipt is a step, and where it leaves the paging.
type Receipt struct {
	Response
	Unanswered []uuid.UUID `json:"unanswered" doc:"The patient's alerts that are still escalating."`
}

// origin is where a step is recorded from.
type origin struct {
	stay uuid.UUID
	page *uuid.UUID
	// acknowledge answers what the person was shown there.
	acknowledge func() error
}

// ToPage records a step from a page, and answers what that showed. It is recorded whatever has become of the page.
func (s Service) ToPage(ctx context.Context, tx *postgres.Tx, by auth.Principal, pageID uuid.UUID, report Report) (Receipt, error) {
	page, _, err := paging.ReadPage(ctx, tx, pageID)
	switch {
	case err != nil:
		return Receipt{}, err
	case page.EncounterID == nil:
		return Receipt{}, problem.Conflict("", "this page is about no patient's stay; acknowledge it, with a note if you wish")
	case page.Kind != escalation.Alarm:
		return Receipt{}, problem.Conflict("", "a correction needs no answer")
	}
	acknowledge := func() error {
		page, episode, err := paging.ReadPage(ctx, tx, pageID) // again, now that the lock is held
		if err != nil {
			return err
		}
		if !paging.AwaitsAnswer(page, episode) {
			return nil
		}
		return paging.Service{Policy: s.Policy}.Acknowledge(ctx, tx, by, pageID, "")
	}
	return s.record(ctx, tx, by, origin{stay: *page.EncounterID, page: &pageID, acknowledge: acknowledge}, report)
}

// ToStay records a step from the chart, and answers the alerts that were shown there, at those versions.
func (s Service) ToStay(ctx context.Context, tx *postgres.Tx, by auth.Principal, stay uuid.UUID, shown []triage.Sighting, report Report) (Receipt, error) {
	if err := checkShown(ctx, tx, stay, shown); err != nil {
		return Receipt{}, err
	}
	acknowledge := func() error {
		if len(shown) == 0 {
			return nil
		}
		_, err := alerts.Service{Policy: s.Policy}.Acknowledge(ctx, tx, by, shown[0].ID, triage.Reply{Version: shown[0].Version, Also: shown[1:]})
		return err
	}
	return s.record(ctx, tx, by, origin{stay: stay, acknowledge: acknowledge}, report)
}

func checkShown(ctx context.Context, tx *postgres.Tx, stay uuid.UUID, shown []triage.Sighting) error {
	for i, seen := range shown {
		field := fmt.Sprintf("shown[%d]", i)
		alert, err := alertsdb.New(tx).GetAlert(ctx, seen.ID)
		switch {
		case postgres.IsNoRows(err), err == nil && alert.SubjectID != stay:
			return problem.Invalid(field+".id", "%s is not an alert about this stay", seen.ID)
		case err != nil:
			return fmt.Errorf("read alert %s: %w", seen.ID, err)
		case seen.Version < 1, seen.Version > alert.Version:
			return problem.Invalid(field+".version", "the alert has had versions 1 to %d", alert.Version)
		}
	}
	return nil
}

func (s Service) record(ctx context.Context, tx *postgres.Tx, by auth.Principal, from origin, told Report) (Receipt, error) {
	report, err := told.checked(tx.Now)
	if err != nil {
		return Receipt{}, err
	}
	before, err := s.lock(ctx, tx, by, from.stay)
	if err != nil {
		return Receipt{}, err
	}
	if takesCharge(report.Step, report.Choice) {
		if err := from.acknowledge(); err != nil {
			return Receipt{}, err
		}
	}
	after, err := s.lock(ctx, tx, by, from.stay)
	if err != nil {
		return Receipt{}, err
	}
	row := responsedb.InsertResponseParams{
		ID: uuid.Must(uuid.NewV7()), EncounterID: from.stay, PageID: from.page, Step: string(report.Step), Choice: string(report.Choice),
		Note: report.Note, Actor: by.Name, At: report.At, RecordedAt: tx.Now, Answered: len(after.Unanswered()) < len(before.Unanswered()),
	}
	recorded, err := insertOnce(ctx, tx, row)
	if err != nil {
		return Receipt{}, err
	}
	audit(ctx, tx, by, "episode.respond", recorded)
	after.TellSummary(ctx, tx, by.Name)
	return receiptFor(recorded, after), nil
}

func receiptFor(step Response, subject *alerts.Subject) Receipt {
	receipt := Receipt{Response: step, Unanswered: []uuid.UUID{}}
	for _, alert := range subject.Unanswered() {
		receipt.Unanswered = append(receipt.Unanswered, alert.ID)
	}
	return receipt
}

// lock keeps others from the stay's alerts and responses, and gives the alerts as they now stand.
func (s Service) lock(ctx context.Context, tx *postgres.Tx, by auth.Principal, stay uuid.UUID) (*alerts.Subject, error) {
	if err := alerts.CheckRole(by, triage.ForWard); err != nil {
		return nil, err
	}
	locked, err := alerts.Lock(ctx, tx, s.Policy, []uuid.UUID{stay})
	if err != nil {
		return nil, err
	}
	subject := locked.Subject(stay)
	if subject.EncounterID == nil {
		return nil, problem.NotFound("there is no encounter %s", stay)
	}
	return subject, nil
}

// insertOnce gives the first step instead, if this one only repeats it.
func insertOnce(ctx context.Context, tx *postgres.Tx, row responsedb.InsertResponseParams) (Response, error) {
	lately, err := responsedb.New(tx).ResponsesSince(ctx, responsedb.ResponsesSinceParams{EncounterID: row.EncounterID, Since: tx.Now.Add(-doubleTap)})
	if err != nil {
		return Response{}, fmt.Errorf("read the responses of encounter %s: %w", row.EncounterID, err)
	}
	for _, earlier := range slices.Backward(lately) {
		if earlier.Withdrawn || earlier.Step != row.Step {
			continue
		}
		if repeats(row, earlier) {
			return responseOf(earlier), nil
		}
		if Step(row.Step) == Outcome && earlier.Choice != row.Choice {
			break // the last outcome is the one that holds, so going back to an earlier one is news
		}
	}
	if err := responsedb.New(tx).InsertResponse(ctx, row); err != nil {
		return Response{}, fmt.Errorf("save a response for encounter %s: %w", row.EncounterID, err)
	}
	return Get(ctx, tx, row.EncounterID, row.ID)
}

func repeats(row responsedb.InsertResponseParams, earlier responsedb.ResponseStep) bool {
	isSameStep := earlier.Actor == row.Actor && earlier.Choice == row.Choice
	addsNoWords := row.Note == "" || row.Note == earlier.Note
	isSameTime := row.At.Sub(earlier.At).Abs() <= doubleTap
	return isSameStep && addsNoWords && isSameTime && !row.Answered
}

// audit leaves out even the step, since operators read the audit trail.
func audit(ctx context.Context, tx *postgres.Tx, by auth.Principal, action postgres.Action, about Response) {
	tx.Audit(ctx, postgres.Entry{By: by, Action: action, EncounterID: &about.EncounterID, Detail: "response " + about.ID.String()})
}
