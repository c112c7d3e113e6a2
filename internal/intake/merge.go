package intake

import (
	"cmp"
	"context"
	"fmt"
	"slices"

	"github.com/google/uuid"

	"github.com/vigil-health/vigil/internal/chart"
	"github.com/vigil-health/vigil/internal/chart/chartdb"
	"github.com/vigil-health/vigil/internal/clinical"
	"github.com/vigil-health/vigil/internal/events"
	"github.com/vigil-health/vigil/internal/intake/intakedb"
	"github.com/vigil-health/vigil/internal/intake/movement"
	"github.com/vigil-health/vigil/internal/monitor/alerts"
	"github.com/vigil-health/vigil/internal/platform/auth"
	"github.com/vigil-health/vigil/internal/platform/postgres"
	"github.com/vigil-health/vigil/internal/platform/postgres/models"
	"github.com/vigil-health/vigil/internal/problem"
)

// Merge moves one record's stays to another, and keeps its number as an alias. Repeating it changes nothing.
// Both records are given as their numbers find them, without following an alias.
func (s Service) Merge(ctx context.Context, tx *postgres.Tx, by auth.Principal, survivor, retired models.Patient) error {
	target := *cmp.Or(survivor.MergedInto, &survivor.ID)
	switch {
	case survivor.ID == retired.ID:
		return problem.Invalid("", "a record cannot be merged into itself")
	case target == retired.ID:
		return problem.Conflict("", "these records were merged the other way round; a person must decide which number stands")
	case retired.MergedInto != nil && *retired.MergedInto == target:
		return nil
	case retired.MergedInto != nil:
		return problem.Conflict("", "the record was already merged into patient %s; a person must decide whose it is", retired.MergedInto)
	}
	if err := ReleaseHeld(ctx, tx, AwaitsPatient(survivor.MRN)); err != nil {
		return err
	}
	if err := ReleaseHeld(ctx, tx, AwaitsPatient(retired.MRN)); err != nil {
		return err
	}
	kept, err := s.lockUnmerged(ctx, tx, by, target)
	if err != nil {
		return err
	}
	moving, err := s.lockUnmerged(ctx, tx, by, retired.ID)
	if err != nil {
		return err
	}
	// A new record number may come with no birth date, and the patient must not lose their age.
	name := cmp.Or(kept.patient.Name, moving.patient.Name)
	if _, err := setDetails(ctx, tx, by, kept.patient, name, cmp.Or(kept.patient.BirthDate, moving.patient.BirthDate)); err != nil {
		return err
	}
	if err := intakedb.New(tx).MergePatient(ctx, intakedb.MergePatientParams{Survivor: target, Retired: retired.ID}); err != nil {
		return fmt.Errorf("merge patient %s: %w", retired.ID, err)
	}
	for _, encounter := range moving.encounters {
		if err := s.foldIntoTwin(ctx, tx, by, encounter, kept.encounters); err != nil {
			return err
		}
		if err := moveStay(ctx, tx, by, encounter.ID, target); err != nil {
			return err
		}
	}
	tx.Audit(ctx, postgres.Entry{By: by, Action: "patient.merge", PatientID: &target, Detail: "absorbs " + retired.ID.String()})
	if err := s.mergeJournals(ctx, tx, by, kept, moving); err != nil {
		return err
	}
	return s.reviewLiveBundle(ctx, tx, target, uuid.Nil)
}

// lockUnmerged locks a patient's record, and gives their journal.
func (s Service) lockUnmerged(ctx context.Context, tx *postgres.Tx, by auth.Principal, id uuid.UUID) (*journal, error) {
	j, err := s.openJournal(ctx, tx, by, id)
	if err != nil {
		return nil, err
	}
	if j.patient.ID != id {
		return nil, problem.Conflict("", "patient %s has just been merged by another message", id)
	}
	return j, j.save(ctx)
}

// mergeJournals reads as one the events of a visit that were sent under both numbers.
func (s Service) mergeJournals(ctx context.Context, tx *postgres.Tx, by auth.Principal, kept, retired *journal) error {
	survivor := kept.patient.ID
	if err := intakedb.New(tx).MoveStayEvents(ctx, intakedb.MoveStayEventsParams{Survivor: survivor, Retired: retired.patient.ID}); err != nil {
		return fmt.Errorf("move the stay events of patient %s: %w", retired.patient.ID, err)
	}
	j, err := s.openJournal(ctx, tx, by, survivor)
	if err != nil {
		return err
	}
	live := kept.find(isLive)
	for _, was := range retired.encounters {
		twin := j.numbered(was.Visit)
		if live != nil && isNextVisit(was, *live) {
			twin = live
		}
		if twin == nil || twin.ID == was.ID || was.Backfill || was.Status == clinical.Cancelled {
			continue
		}
		apart := j.isApart(twin.ID)
		for _, e := range j.entriesOf(was.ID) {
			if !e.Direct {
				e.file(twin.ID, apart)
			}
		}
	}
	j.setOverlapsApart()
	return j.settle(ctx)
}

// isNextVisit reports whether a live stay began so long after the last sign of another that the other's discharge may be on its way.
func isNextVisit(stay, other models.Encounter) bool {
	lastSign := later(other.AdmittedAt, *cmp.Or(other.LastReadingAt, &other.AdmittedAt))
	return isLive(stay) && stay.AdmittedAt.Sub(lastSign) > movement.SameArrival
}

// foldIntoTwin folds a stay into the surviving record's version of it, if there is one. A patient who was watched stays so.
func (s Service) foldIntoTwin(ctx context.Context, tx *postgres.Tx, by auth.Principal, stay models.Encounter, kept []models.Encounter) error {
	if live := slices.IndexFunc(kept, isLive); live >= 0 && isLive(stay) {
		return s.fold(ctx, tx, by, stay.ID, kept[live].ID)
	}
	twin := slices.IndexFunc(kept, func(other models.Encounter) bool { return sameVisit(stay, other) })
	if twin < 0 {
		return nil
	}
	if isLive(stay) && kept[twin].Backfill {
		if _, err := s.makeLive(ctx, tx, by, kept[twin].ID, Admission{Ward: stay.Ward, Bed: stay.Bed}); err != nil {
			return err
		}
	}
	return s.fold(ctx, tx, by, stay.ID, kept[twin].ID)
}

func sameVisit(a, b models.Encounter) bool {
	return a.Visit != "" && a.Visit == b.Visit && a.Status != clinical.Cancelled && b.Status != clinical.Cancelled
}

// moveStay has the stay scored again, since the surviving record may give another age.
func moveStay(ctx context.Context, tx *postgres.Tx, by auth.Principal, id, patientID uuid.UUID) error {
	stay, err := lockStay(ctx, tx, by, id)
	if err != nil {
		return err
	}
	stay.PatientID = patientID
	stay.nextSeq()
	if err := intakedb.New(tx).MoveEncounter(ctx, intakedb.MoveEncounterParams{ID: id, PatientID: patientID}); err != nil {
		return fmt.Errorf("move encounter %s: %w", id, err)
	}
	if err := stay.revise(ctx, clinical.Beginning, nil); err != nil {
		return err
	}
	stay.announce(ctx, events.PatientUpdated, "merged")
	return alerts.Reissue(ctx, tx, id)
}

// fold makes one stay of two. Scoring the copied readings raises again whatever alerts they hold. Orders and
// bundles cannot be merged by rule, so if the ward is waiting on anything, it is asked to look at the patient.
func (s Service) fold(ctx context.Context, tx *postgres.Tx, by auth.Principal, from, into uuid.UUID) error {
	folded, err := lockStay(ctx, tx, by, from)
	if err != nil {
		return err
	}
	if err := s.mergeMaternity(ctx, tx, by, from, into); err != nil {
		return err
	}
	if err := s.copyReadings(ctx, folded, into); err != nil {
		return err
	}
	if err := intakedb.New(tx).MoveHeldResults(ctx, intakedb.MoveHeldResultsParams{FromID: from, IntoID: into}); err != nil {
		return fmt.Errorf("move the held results: %w", err)
	}
	if err := intakedb.New(tx).CopyResultVersions(ctx, intakedb.CopyResultVersionsParams{FromID: from, IntoID: into}); err != nil {
		return fmt.Errorf("copy the versions of results: %w", err)
	}
	if err := s.askForReview(ctx, folded, into); err != nil {
		return err
	}
	return s.cancel(ctx, folded)
}

func (s Service) copyReadings(ctx context.Context, from *stay, into uuid.UUID) error {
	query := chartdb.ListObservationsParams{EncounterID: from.ID, RowLimit: MaxReadings}
	for {
		rows, err := chartdb.New(from.tx).ListObservations(ctx, query)
		if err != nil {
			return fmt.Errorf("read the readings of encounter %s: %w", from.ID, err)
		}
		if len(rows) == 0 {
			return nil
		}
		history := Submission{EncounterID: into, Backfill: true}
		live := Submission{EncounterID: into}
		for _, row := range rows {
			// Only what could still count now may page again.
			if row.Live && from.now.Sub(row.EffectiveAt) <= s.Policy.For(from.Ward).Rules.Freshness {
				live.Readings = append(live.Readings, chart.RawReading(row))
			} else {
				history.Readings = append(history.Readings, chart.RawReading(row))
			}
		}
		for _, submission := range []Submission{history, live} {
			if _, err := s.Record(ctx, from.tx, from.by, submission); err != nil {
				return err
			}
		}
		if err := from.sendScoresOfCopies(ctx, rows, into); err != nil {
			return err
		}
		query.AfterTime = rows[len(rows)-1].EffectiveAt
		query.AfterID = rows[len(rows)-1].ID
	}
}

func (s Service) askForReview(ctx context.Context, folded *stay, into uuid.UUID) error {
	needsReview, err := intakedb.New(folded.tx).StayHasOrdersOrEpisode(ctx, folded.ID)
	if err != nil {
		return fmt.Errorf("look for the orders of encounter %s: %w", folded.ID, err)
	}
	if !needsReview || folded.Status != clinical.Active {
		return nil
	}
	reason := fmt.Sprintf("this patient had a second record, encounter %s, with alerts, orders or a care bundle; check what still applies", folded.ID)
	_, err = alerts.Service{Policy: s.Policy}.RaiseConcern(ctx, folded.tx, folded.by, into, reason)
	if problem.Is(err, problem.KindConflict) {
		return nil // the surviving stay has ended
	}
	return err
}
