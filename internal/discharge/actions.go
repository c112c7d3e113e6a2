package discharge

import (
	"context"
	"fmt"

	"github.com/google/uuid"

	"github.com/vigil-health/vigil/internal/chart/chartdb"
	"github.com/vigil-health/vigil/internal/clinical"
	"github.com/vigil-health/vigil/internal/events"
	"github.com/vigil-health/vigil/internal/platform/auth"
	"github.com/vigil-health/vigil/internal/platform/postgres"
	"github.com/vigil-health/vigil/internal/platform/postgres/models"
	"github.com/vigil-health/vigil/internal/problem"
)

// Read gives one version of a stay's summary, or the latest for version 0, and audits the read.
func (s Service) Read(ctx context.Context, tx *postgres.Tx, by auth.Principal, encounterID uuid.UUID, version int) (Summary, error) {
	stay, err := chartdb.New(tx).GetEncounter(ctx, encounterID)
	if err != nil {
		return Summary{}, encounterError(encounterID, err)
	}
	r, err := s.find(ctx, tx, stay.Encounter)
	if err != nil {
		return Summary{}, err
	}
	row, err := r.version(ctx, version)
	if err != nil {
		return Summary{}, err
	}
	return s.show(ctx, r, by, row)
}

// show audits the read of a version, and gives it.
func (s Service) show(ctx context.Context, r *stayRecord, by auth.Principal, row models.DischargeSummary) (Summary, error) {
	r.tx.Audit(ctx, postgres.Entry{By: by, Action: "summary.read", EncounterID: &r.stay.ID, Detail: fmt.Sprintf("version %d", row.Version)})
	summary, err := present(ctx, r.tx, row, s.Policy.Current())
	if err != nil {
		return Summary{}, err
	}
	if !summary.Status.inForce() {
		return summary, nil
	}
	summary.Outdated, err = r.outdated(ctx)
	return summary, err
}

// Sign makes a draft final. It takes the version that the physician read, so that nobody signs what they have not seen.
func (s Service) Sign(ctx context.Context, tx *postgres.Tx, by auth.Principal, encounterID uuid.UUID, version int) (Summary, error) {
	if !by.Is(auth.Physician) {
		return Summary{}, problem.Forbidden("only a physician may sign a discharge summary")
	}
	r, err := s.lockInForce(ctx, tx, encounterID)
	if err != nil {
		return Summary{}, err
	}
	outdated, err := r.outdated(ctx)
	if err != nil {
		return Summary{}, err
	}
	switch {
	case version != r.latest.Version:
		return Summary{}, problem.Conflict("version", "the latest version is %d; read that one, and sign it", r.latest.Version)
	case r.status() == Signed && r.latest.SignedBy == by.Name:
		return s.show(ctx, r, by, r.latest)
	case r.status() == Signed:
		return Summary{}, problem.Conflict("", "it is already signed, by %s", r.latest.SignedBy)
	case outdated:
		return Summary{}, problem.Conflict("version", "the chart has changed since this version was made; read the summary again in a moment")
	}
	r.latest.SignedAt = &tx.Now
	r.latest.SignedBy = by.Name
	if err := r.mark(ctx, by, Signed); err != nil {
		return Summary{}, fmt.Errorf("sign the summary of encounter %s: %w", encounterID, err)
	}
	tx.Publish(ctx, events.Signature{Header: events.NewHeader(events.SummarySigned, encounterID, 0, tx.Now), Version: version, SignedBy: by.Name})
	if err := s.endReminder(ctx, r); err != nil {
		return Summary{}, err
	}
	return present(ctx, tx, r.latest, s.Policy.Current())
}

// lockInForce is for a physician's change, which only a summary that is in force can take.
func (s Service) lockInForce(ctx context.Context, tx *postgres.Tx, encounterID uuid.UUID) (*stayRecord, error) {
	stay, err := chartdb.New(tx).LockEncounter(ctx, encounterID)
	if err != nil {
		return nil, encounterError(encounterID, err)
	}
	r, err := s.find(ctx, tx, stay)
	if err != nil {
		return nil, err
	}
	if !r.wanted() || !r.status().inForce() {
		return nil, problem.Conflict("", "the discharge that this summary describes was cancelled")
	}
	return r, nil
}

func encounterError(id uuid.UUID, err error) error {
	if postgres.IsNoRows(err) {
		return problem.NotFound("there is no encounter %s", id)
	}
	return fmt.Errorf("read encounter %s: %w", id, err)
}

// find says why a stay has no summary, if it has none.
func (s Service) find(ctx context.Context, tx *postgres.Tx, stay models.Encounter) (*stayRecord, error) {
	if s.Off {
		return nil, problem.NotFound("this Vigil makes no discharge summaries, because it was started without --s3")
	}
	r, err := readStayRecord(ctx, tx, stay)
	if err != nil {
		return nil, fmt.Errorf("read the summary of encounter %s: %w", stay.ID, err)
	}
	switch {
	case r.latest.Version > 0:
		return r, nil
	case stay.Status != clinical.Discharged:
		return nil, problem.NotFound("there is no discharge summary: the encounter is %s", stay.Status)
	case !r.wanted():
		return nil, problem.NotFound("there is no discharge summary: the stay is a backfill")
	default:
		return nil, problem.NotFound("the discharge summary is not ready; it follows once the stay's scoring has caught up")
	}
}
