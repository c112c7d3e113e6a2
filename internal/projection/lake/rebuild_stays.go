package lake

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/google/uuid"

	"github.com/vigil-health/vigil/internal/chart"
	"github.com/vigil-health/vigil/internal/clinical"
	"github.com/vigil-health/vigil/internal/events"
	"github.com/vigil-health/vigil/internal/platform/postgres/models"
	"github.com/vigil-health/vigil/internal/projection/lake/lakedb"
)

// Postgres is read a page at a time, outside any transaction: a long one would keep vacuum off the outbox.
const (
	staysPerPage = 100
	setsPerPage  = 200
)

const auditPrefix = "encounter."

var stayActions = []string{
	auditPrefix + string(events.Admitted), auditPrefix + string(events.Transferred), auditPrefix + string(events.Discharged),
	auditPrefix + string(events.DischargeCancelled), auditPrefix + string(events.AdmissionCancelled),
	auditPrefix + string(events.SettingsChanged), auditPrefix + string(events.PatientUpdated),
}

// pastStay is a stay as it is now, with the beds that it has had.
type pastStay struct {
	models.Encounter
	moves []lakedb.MovesForLakeRow
}

func (p pastStay) bedAt(seq int64) (move lakedb.MovesForLakeRow) {
	for _, next := range p.moves {
		if next.Seq <= seq {
			move = next
		}
	}
	return move
}

func (p pastStay) header(topic events.Topic, seq int64, at time.Time) events.Header {
	return events.Header{ID: rebuiltEventID(p.ID, seq), Type: topic, OccurredAt: at, EncounterID: p.ID, Seq: seq}
}

func (s *sorter) sortStays(ctx context.Context) error {
	after := uuid.Nil
	for {
		stays, err := lakedb.New(s.db).StaysForLake(ctx, lakedb.StaysForLakeParams{After: after, RowLimit: staysPerPage})
		if err != nil {
			return fmt.Errorf("read stays: %w", err)
		}
		if len(stays) == 0 {
			return nil
		}
		for _, stay := range stays {
			if err := s.sortStay(ctx, stay); err != nil {
				return fmt.Errorf("encounter %s: %w", stay.ID, err)
			}
			after = stay.ID
		}
	}
}

func (s *sorter) sortStay(ctx context.Context, encounter models.Encounter) error {
	queries := lakedb.New(s.db)
	moves, err := queries.MovesForLake(ctx, encounter.ID)
	if err != nil {
		return err
	}
	stay := pastStay{Encounter: encounter, moves: moves}
	if err := s.sortChanges(ctx, stay); err != nil {
		return err
	}
	if err := s.sortBundles(ctx, stay.ID); err != nil {
		return err
	}
	spans, err := queries.ScoreSpansOfStay(ctx, stay.ID)
	if err != nil {
		return err
	}
	for _, span := range spans {
		if err := s.sortScores(ctx, scoreSpan(span), moves); err != nil {
			return err
		}
	}
	for first := int64(1); first <= stay.Seq; first += setsPerPage {
		readings, err := queries.ReadingsForLake(ctx, lakedb.ReadingsForLakeParams{
			EncounterID: stay.ID, FirstSeq: first, LastSeq: min(first+setsPerPage-1, stay.Seq), Since: s.since,
		})
		if err != nil {
			return err
		}
		for _, reading := range readings {
			s.sortReading(stay, reading)
		}
		if err := s.spillIfFull(ctx); err != nil {
			return err
		}
	}
	return nil
}

// sortReading gives a reading one row as it was recorded, and another if it has ended.
func (s *sorter) sortReading(stay pastStay, reading lakedb.ReadingsForLakeRow) {
	stored := reading.Observation
	add := func(status clinical.ReadingStatus, seq int64, at time.Time, backfill bool) {
		observation := chart.Observation(stored)
		observation.Status = status
		event := events.Set{
			Header: stay.header(events.ObservationRecorded, seq, at), PatientID: stay.PatientID, Ward: stay.bedAt(seq).Ward,
			Backfill: backfill, Observations: []events.Observation{observation},
		}
		s.add(event, at, SetRows(event))
	}
	add(clinical.Current, stored.Seq, stored.RecordedAt, stored.Backfill)
	if stored.EndedSeq != nil && *stored.EndedSeq <= stay.Seq {
		add(stored.Status, *stored.EndedSeq, *stored.EndedAt, reading.EndedAsBackfill)
	}
}

// sortChanges pairs the sequence numbers of a stay's changes with their audit entries, which are in the same order.
func (s *sorter) sortChanges(ctx context.Context, stay pastStay) error {
	queries := lakedb.New(s.db)
	seqs, err := queries.SeqsOfStayChanges(ctx, lakedb.SeqsOfStayChangesParams{EncounterID: stay.ID, LastSeq: stay.Seq})
	if err != nil {
		return err
	}
	audited, err := queries.AuditedStayChanges(ctx, lakedb.AuditedStayChangesParams{EncounterID: stay.ID, Actions: stayActions})
	if err != nil {
		return err
	}
	if len(audited) < len(seqs) {
		s.done.Unaudited++
		return nil
	}
	changes := make([]events.EncounterChange, len(seqs))
	for i := range seqs {
		changes[i] = events.EncounterChange(strings.TrimPrefix(audited[i].Action, auditPrefix))
	}
	status := clinical.Active
	for i, change := range changes {
		status = statusAfter(change, status)
		later := changes[i+1:]
		bed := stay.bedAt(seqs[i])
		event := events.Encounter{
			Header: stay.header(events.EncounterStatusChanged, seqs[i], audited[i].At), Change: change,
			PatientID: stay.PatientID, Status: status, Ward: bed.Ward, Bed: bed.Bed, AdmittedAt: stay.AdmittedAt,
			// Only a stay from the past is admitted a second time, which makes it live.
			Backfill: stay.Backfill || slices.Contains(later, events.Admitted),
		}
		// A discharge that was cancelled has left no time or disposition behind.
		if status != clinical.Active && !slices.Contains(later, events.DischargeCancelled) {
			event.DischargedAt = stay.DischargedAt
			event.Disposition = stay.Disposition
		}
		s.add(event, event.OccurredAt, EncounterRows(event))
	}
	return nil
}

func statusAfter(change events.EncounterChange, before clinical.StayStatus) clinical.StayStatus {
	switch change {
	case events.Discharged:
		return clinical.Discharged
	case events.AdmissionCancelled:
		return clinical.Cancelled
	case events.DischargeCancelled:
		return clinical.Active
	default:
		return before
	}
}
