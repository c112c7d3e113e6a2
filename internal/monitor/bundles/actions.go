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
	"github.com/vigil-health/vigil/internal/clinical/sepsis"
	"github.com/vigil-health/vigil/internal/clinical/triage"
	"github.com/vigil-health/vigil/internal/monitor/alerts"
	"github.com/vigil-health/vigil/internal/monitor/bundles/bundlesdb"
	"github.com/vigil-health/vigil/internal/platform/auth"
	"github.com/vigil-health/vigil/internal/platform/postgres"
	"github.com/vigil-health/vigil/internal/problem"
)

// beforeAdmission is how long before the admission time zero may be, as triage in an emergency department is.
const beforeAdmission = 24 * time.Hour

// Open starts a bundle on a clinician's word. Without a protocol it is the hospital's, and without a time zero, now.
func (s Service) Open(
	ctx context.Context,
	tx *postgres.Tx,
	by auth.Principal,
	encounterID uuid.UUID,
	protocol sepsis.Protocol,
	timeZero time.Time,
) (opened sepsis.Bundle, err error) {
	protocol = cmp.Or(protocol, s.Policy.Bundles.Protocol)
	if !protocol.Known() {
		return opened, problem.Invalid("protocol", "%.40q is not a protocol: use hour-1 or sep-1", protocol)
	}
	if timeZero, err = clinical.CheckTime("time_zero", timeZero, tx.Now); err != nil {
		return opened, err
	}
	switch stay, err := chartdb.New(tx).GetEncounter(ctx, encounterID); {
	case postgres.IsNoRows(err):
		return opened, problem.NotFound("there is no encounter %s", encounterID)
	case err != nil:
		return opened, fmt.Errorf("read encounter %s: %w", encounterID, err)
	case stay.Encounter.AdmittedAt.Sub(timeZero) > beforeAdmission:
		return opened, problem.Invalid("time_zero", "%s is more than %.0f hours before the admission", timeZero.Format(time.RFC3339), beforeAdmission.Hours())
	}
	err = s.withLatest(ctx, tx, encounterID, func(subject *alerts.Subject, latest *sepsis.Bundle) (err error) {
		if subject.Care == triage.Discharged || subject.Care == triage.Closed {
			return problem.Conflict("", "the stay has ended")
		}
		if latest != nil && latest.Status == sepsis.Open {
			return problem.Conflict("", "the patient already has an open bundle, %s", latest.ID)
		}
		opened, err = s.open(ctx, tx, subject, by, sepsis.Bundle{Protocol: protocol, TimeZero: timeZero})
		return err
	})
	return opened, err
}

func (s Service) open(ctx context.Context, tx *postgres.Tx, subject *alerts.Subject, by auth.Principal, bundle sepsis.Bundle) (sepsis.Bundle, error) {
	bundle.ID = uuid.Must(uuid.NewV7())
	bundle.EncounterID = subject.ID
	bundle.Ward = subject.Ward
	bundle.OpenedAt = tx.Now
	bundle.OpenedBy = by.Name
	tx.Audit(ctx, postgres.Entry{By: by, Action: "bundle.open", EncounterID: &subject.ID, Detail: "bundle " + bundle.ID.String()})
	err := s.change(ctx, tx, subject, &bundle, nil)
	return bundle, err
}

// Record says what became of an element. Without a time it happened now.
func (s Service) Record(
	ctx context.Context,
	tx *postgres.Tx,
	by auth.Principal,
	id uuid.UUID,
	name sepsis.ElementName,
	record sepsis.StaffRecord,
) (_ sepsis.Bundle, err error) {
	record.At, err = clinical.CheckTime("at", record.At, tx.Now)
	if err != nil {
		return sepsis.Bundle{}, err
	}
	if !record.FinishedAt.IsZero() {
		record.FinishedAt, err = clinical.CheckTime("finished_at", record.FinishedAt, tx.Now)
		if err != nil {
			return sepsis.Bundle{}, err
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
	return s.act(ctx, tx, entry, id, func(bundle *sepsis.Bundle, chart sepsis.Chart) error { return bundle.Record(chart, name, record) })
}

// RuleOut ends a bundle because it is not sepsis. Anyone but a physician must name the clinician who decided so.
func (s Service) RuleOut(ctx context.Context, tx *postgres.Tx, by auth.Principal, id uuid.UUID, orderedBy, reason string) (sepsis.Bundle, error) {
	orderedBy = strings.TrimSpace(orderedBy)
	if orderedBy == "" && !by.Is(auth.Physician) {
		return sepsis.Bundle{}, problem.Invalid("ordered_by", "name the clinician who ruled sepsis out")
	}
	return s.act(ctx, tx, postgres.Entry{By: by, Action: "bundle.rule_out", Detail: reason}, id, func(bundle *sepsis.Bundle, _ sepsis.Chart) error {
		return bundle.RuleOut(cmp.Or(orderedBy, by.Name), reason, tx.Now)
	})
}

func (s Service) act(
	ctx context.Context,
	tx *postgres.Tx,
	entry postgres.Entry,
	id uuid.UUID,
	action func(*sepsis.Bundle, sepsis.Chart) error,
) (sepsis.Bundle, error) {
	bundle, err := Get(ctx, tx, id)
	if err != nil {
		return bundle, err
	}
	entry.EncounterID = new(bundle.EncounterID)
	entry.Detail = strings.TrimSpace("bundle " + id.String() + " " + entry.Detail)
	tx.Audit(ctx, entry)
	err = s.withLatest(ctx, tx, bundle.EncounterID, func(subject *alerts.Subject, latest *sepsis.Bundle) error {
		bundle = *latest
		if bundle.ID != id {
			return problem.Conflict("", "bundle %s has taken this one's place", bundle.ID)
		}
		if !bundle.Revisable(&s.Policy.Bundles, tx.Now) {
			return problem.Conflict("", "the bundle has ended as %s, and can no longer be changed", bundle.Status)
		}
		return s.change(ctx, tx, subject, &bundle, func(chart sepsis.Chart) error { return action(&bundle, chart) })
	})
	return bundle, err
}

// Get reads one bundle. The caller audits what it shows.
func Get(ctx context.Context, tx *postgres.Tx, id uuid.UUID) (sepsis.Bundle, error) {
	row, err := bundlesdb.New(tx).GetBundle(ctx, id)
	if postgres.IsNoRows(err) {
		return sepsis.Bundle{}, problem.NotFound("there is no sepsis bundle %s", id)
	}
	if err != nil {
		return sepsis.Bundle{}, fmt.Errorf("read bundle %s: %w", id, err)
	}
	return sepsis.Bundle(row), nil
}
