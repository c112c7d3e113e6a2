// Package intake is the one way in for patients, encounters and readings,
// whichever interface they came by. Each function works inside the caller's
// transaction, and stores the fact, its audit entry and its event together.
package intake

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/google/uuid"

	"github.com/vigil-health/vigil/internal/chart/chartdb"
	"github.com/vigil-health/vigil/internal/clinical"
	"github.com/vigil-health/vigil/internal/events"
	"github.com/vigil-health/vigil/internal/intake/intakedb"
	"github.com/vigil-health/vigil/internal/platform/auth"
	"github.com/vigil-health/vigil/internal/platform/policies"
	"github.com/vigil-health/vigil/internal/platform/postgres"
	"github.com/vigil-health/vigil/internal/platform/postgres/models"
	"github.com/vigil-health/vigil/internal/problem"
)

// Service applies a hospital's policy to what comes in.
type Service struct{ Policy *policies.Live }

// stay is an encounter under its lock, which puts its changes in order.
type stay struct {
	models.Encounter
	tx *postgres.Tx
	by auth.Principal
	// now was read after the lock was won, so that later changes have later times.
	now time.Time
}

func lockStay(ctx context.Context, tx *postgres.Tx, by auth.Principal, id uuid.UUID) (*stay, error) {
	encounter, err := chartdb.New(tx).LockEncounter(ctx, id)
	if postgres.IsNoRows(err) {
		return nil, problem.NotFound("there is no encounter %s", id)
	}
	if err != nil {
		return nil, fmt.Errorf("lock encounter %s: %w", id, err)
	}
	return &stay{Encounter: encounter, tx: tx, by: by, now: postgres.Now()}, nil
}

// Group commits concurrent submissions together.
type Group = postgres.Group[uuid.UUID, models.Encounter]

// NewGroup gives each member its encounter, for Submission.Locked.
func NewGroup(database *postgres.DB) *Group {
	return postgres.NewGroup(database, func(ctx context.Context, tx *postgres.Tx, ids []uuid.UUID) (map[uuid.UUID]models.Encounter, error) {
		encounters, err := chartdb.New(tx).LockFreeEncounters(ctx, ids)
		if err != nil {
			return nil, fmt.Errorf("lock %d encounters: %w", len(ids), err)
		}
		byID := make(map[uuid.UUID]models.Encounter, len(encounters))
		for _, encounter := range encounters {
			byID[encounter.ID] = encounter
		}
		return byID, nil
	})
}

func (s *stay) nextSeq() int64 {
	s.Seq++
	return s.Seq
}

func requireStatus(encounter models.Encounter, status clinical.StayStatus) error {
	if encounter.Status != status {
		return problem.Conflict("", "the encounter is %s, not %s", encounter.Status, status)
	}
	return nil
}

func (s *stay) save(ctx context.Context, action postgres.Action, detail string) {
	s.tx.Audit(ctx, postgres.Entry{By: s.by, Action: action, EncounterID: &s.ID, Detail: detail})
	saveEncounters.Add(s.tx, s.Encounter)
}

var saveEncounters = postgres.NewWrite(func(ctx context.Context, db postgres.Querier, versions []models.Encounter) error {
	orZero := func(at *time.Time) time.Time { return *cmp.Or(at, &time.Time{}) }
	var saved intakedb.SaveEncountersParams
	for _, e := range slices.Backward(versions) {
		if slices.Contains(saved.Ids, e.ID) {
			continue // it was saved again later
		}
		saved.Ids = append(saved.Ids, e.ID)
		saved.Statuses = append(saved.Statuses, string(e.Status))
		saved.Wards = append(saved.Wards, e.Ward)
		saved.Beds = append(saved.Beds, e.Bed)
		saved.Dispositions = append(saved.Dispositions, string(e.Disposition))
		saved.ComfortCare = append(saved.ComfortCare, e.ComfortCare)
		saved.Seqs = append(saved.Seqs, e.Seq)
		saved.UnscoredAlerts = append(saved.UnscoredAlerts, e.UnscoredAlert)
		saved.DischargedAt = append(saved.DischargedAt, orZero(e.DischargedAt))
		saved.OffWardUntil = append(saved.OffWardUntil, orZero(e.OffWardUntil))
		saved.LastReadingAt = append(saved.LastReadingAt, orZero(e.LastReadingAt))
		saved.LastHeardAt = append(saved.LastHeardAt, orZero(e.LastHeardAt))
		saved.LastMonitorAt = append(saved.LastMonitorAt, orZero(e.LastMonitorAt))
	}
	return intakedb.New(db).SaveEncounters(ctx, saved)
})

// announce saves a change to the encounter itself, under the current sequence number.
func (s *stay) announce(ctx context.Context, change events.EncounterChange, detail string) {
	s.tx.Publish(ctx, events.Encounter{
		Header: events.NewHeader(events.EncounterStatusChanged, s.ID, s.Seq, s.now),
		Change: change, PatientID: s.PatientID, Status: s.Status, Ward: s.Ward, Bed: s.Bed, Backfill: s.Backfill,
		AdmittedAt: s.AdmittedAt, DischargedAt: s.DischargedAt, Disposition: s.Disposition,
	})
	s.save(ctx, postgres.Action("encounter."+change), detail)
}

// revise tells the scorers that the current change makes scores stale from a time on.
func (s *stay) revise(ctx context.Context, from time.Time, ended *uuid.UUID) error {
	revision := intakedb.InsertRevisionParams{EncounterID: s.ID, Seq: s.Seq, RevisedFrom: from, EndedObservation: ended}
	return intakedb.New(s.tx).InsertRevision(ctx, revision)
}
