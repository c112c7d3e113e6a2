package bundles

import (
	"cmp"
	"context"
	"fmt"
	"strings"
	"time"

	"github.com/google/uuid"

	"github.com/vigil-health/vigil/internal/chart/chartdb"
	"github.com/vigil-health/vigil/internal/clinical"
	"github.com/vigil-health/vigil/internal/clinical/care"
	"github.com/vigil-health/vigil/internal/clinical/triage"
	"github.com/vigil-health/vigil/internal/monitor/alerts"
	"github.com/vigil-health/vigil/internal/platform/auth"
	"github.com/vigil-health/vigil/internal/platform/postgres"
	"github.com/vigil-health/vigil/internal/problem"
)

// beforeAdmission is how long before the admission time zero may be, as triage in an emergency department is.
const beforeAdmission = 24 * time.Hour

// Open starts a bundle on a clinician's word. Without a time zero, that is now.
func (s Service) Open(
	ctx context.Context,
	tx *postgres.Tx,
	by auth.Principal,
	encounterID uuid.UUID,
	protocol care.Protocol,
	timeZero time.Time,
) (opened care.Bundle, err error) {
	if err := s.Policy.Current().Bundles.Check(protocol, ""); err != nil {
		return opened, err
	}
	wanted := care.Bundle{Protocol: protocol}
	wanted.Define(s.Policy.Current().Bundles[protocol])
	wanted.TimeZero, err = clinical.CheckTime("time_zero", timeZero, tx.Now)
	if err != nil {
		return opened, err
	}
	switch stay, err := chartdb.New(tx).GetEncounter(ctx, encounterID); {
	case postgres.IsNoRows(err):
		return opened, problem.NotFound("there is no encounter %s", encounterID)
	case err != nil:
		return opened, fmt.Errorf("read encounter %s: %w", encounterID, err)
	case stay.Encounter.AdmittedAt.Sub(wanted.TimeZero) > beforeAdmission:
		return opened, problem.Invalid("time_zero", "%s is more than %.0f hours before the admission", timeZero.Format(time.RFC3339), beforeAdmission.Hours())
	}
	err = s.withLatest(ctx, tx, encounterID, func(subject *alerts.Subject, latest OfStay) (err error) {
		if subject.Care == triage.Discharged || subject.Care == triage.Closed {
			return problem.Conflict("", "the stay has ended")
		}
		if last := latest.In(wanted.Group); last != nil && last.Status == care.Open {
			return problem.Conflict("", "the patient already has an open bundle for this, %s", last.ID)
		}
		opened, err = s.open(ctx, tx, subject, by, wanted)
		return err
	})
	return opened, err
}

func (s Service) open(ctx context.Context, tx *postgres.Tx, subject *alerts.Subject, by auth.Principal, bundle care.Bundle) (care.Bundle, error) {
	bundle.ID = uuid.Must(uuid.NewV7())
	bundle.EncounterID = subject.ID
	bundle.Ward = subject.Ward
	bundle.OpenedAt = tx.Now
	bundle.OpenedBy = by.Name
	tx.Audit(ctx, postgres.Entry{By: by, Action: "bundle.open", EncounterID: &subject.ID, Detail: reference(&bundle)})
	err := s.change(ctx, tx, subject, &bundle, nil)
	return bundle, err
}

// Record says what became of an element. Without a time it happened now.
func (s Service) Record(
	ctx context.Context,
	tx *postgres.Tx,
	by auth.Principal,
	id uuid.UUID,
	name care.ElementName,
	record care.StaffRecord,
) (_ care.Bundle, err error) {
	record.At, err = clinical.CheckTime("at", record.At, tx.Now)
	if err != nil {
		return care.Bundle{}, err
	}
	if !record.FinishedAt.IsZero() {
		record.FinishedAt, err = clinical.CheckTime("finished_at", record.FinishedAt, tx.Now)
		if err != nil {
			return care.Bundle{}, err
		}
	}
	record.Reason = strings.TrimSpace(record.Reason)
	record.RecordedAt = tx.Now
	record.RecordedBy = by.Name
	entry := postgres.Entry{
		By:     by,
		Action: "bundle.record",
		Detail: fmt.Sprintf("%s %s at %s %s", name, record.Status, record.At.Format(time.RFC3339), record.Reason),
	}
	return s.act(ctx, tx, entry, id, func(bundle *care.Bundle, chart care.Chart) error { return bundle.Record(chart, name, record) })
}

// RuleOut ends a bundle because it is not needed. Anyone but a physician must name the clinician who decided so.
func (s Service) RuleOut(ctx context.Context, tx *postgres.Tx, by auth.Principal, id uuid.UUID, orderedBy, reason string) (care.Bundle, error) {
	orderedBy = strings.TrimSpace(orderedBy)
	if orderedBy == "" && !by.Is(auth.Physician) {
		return care.Bundle{}, problem.Invalid("ordered_by", "name the clinician who decided so")
	}
	return s.act(ctx, tx, postgres.Entry{By: by, Action: "bundle.rule_out", Detail: reason}, id, func(bundle *care.Bundle, _ care.Chart) error {
		return bundle.RuleOut(cmp.Or(orderedBy, by.Name), reason, tx.Now)
	})
}

func (s Service) act(
	ctx context.Context,
	tx *postgres.Tx,
	entry postgres.Entry,
	id uuid.UUID,
	action func(*care.Bundle, care.Chart) error,
) (care.Bundle, error) {
	bundle, err := Get(ctx, tx, id)
	if err != nil {
		return bundle, err
	}
	entry.EncounterID = new(bundle.EncounterID)
	entry.Detail = strings.TrimSpace(reference(&bundle) + " " + entry.Detail)
	tx.Audit(ctx, entry)
	err = s.withLatest(ctx, tx, bundle.EncounterID, func(subject *alerts.Subject, latest OfStay) error {
		bundle = *latest.In(bundle.Group)
		if bundle.ID != id {
			return problem.Conflict("", "bundle %s has taken this one's place", bundle.ID)
		}
		if !bundle.Revisable(&s.Policy.Current().SepsisBundles, tx.Now) {
			return problem.Conflict("", "the bundle has ended as %s, and can no longer be changed", bundle.Status)
		}
		return s.change(ctx, tx, subject, &bundle, func(chart care.Chart) error { return action(&bundle, chart) })
	})
	return bundle, err
}

// reference starts an audit entry's detail. The timeline takes a bundle with no title for sepsis.
func reference(bundle *care.Bundle) string {
	if bundle.IsSepsis() {
		return "bundle " + bundle.ID.String()
	}
	return bundle.Title() + ": bundle " + bundle.ID.String()
}
