package intake

import (
	"cmp"
	"context"
	"fmt"
	"slices"

	"github.com/google/uuid"

	"github.com/vigil-health/vigil/internal/chart/chartdb"
	"github.com/vigil-health/vigil/internal/clinical"
	"github.com/vigil-health/vigil/internal/intake/intakedb"
	"github.com/vigil-health/vigil/internal/intake/movement"
	"github.com/vigil-health/vigil/internal/platform/postgres/models"
)

// pairing is a stay as the events have it, and the encounter that stands for it, if one does.
type pairing struct {
	movement.Stay
	encounter uuid.UUID
	// had are the encounters that its admissions and moves have belonged to, latest first.
	had []uuid.UUID
}

// pair keeps the live encounter for the active stay, whichever visit that has turned out to be, so that its pages go on.
func (j *journal) pair() []*pairing {
	together := slices.DeleteFunc(slices.Clone(j.entries), func(e *entry) bool { return e.apart })
	filedUnder := map[uuid.UUID]uuid.UUID{}
	for _, e := range together {
		filedUnder[e.ID] = e.encounter
	}
	var pairs []*pairing
	for _, stay := range movement.Replay(eventsOf(together)) {
		pair := &pairing{Stay: stay}
		for _, event := range slices.Backward(stay.Events) {
			if id := filedUnder[event.ID]; event.Opens && id != uuid.Nil {
				pair.had = append(pair.had, id)
			}
		}
		pairs = append(pairs, pair)
	}
	taken := map[uuid.UUID]bool{}
	claim := func(pair *pairing, encounter *models.Encounter) {
		if encounter == nil || pair.encounter != uuid.Nil || taken[encounter.ID] {
			return
		}
		if encounter.Status != clinical.Cancelled || pair.Status == clinical.Cancelled {
			pair.encounter = encounter.ID
			taken[encounter.ID] = true
		}
	}
	live := j.find(isLive)
	for _, pair := range pairs {
		if pair.Status == clinical.Active && !j.takesOverFromCancelled(pair, pairs) {
			claim(pair, live)
		}
		if pair.Status == clinical.Active && live == nil && len(pair.had) > 0 && j.numbered(pair.Visit) == nil {
			claim(pair, j.encounter(pair.had[0])) // the visit that overtook it has its chart
		}
	}
	for _, pair := range pairs {
		if own := j.numbered(pair.Visit); own != nil && slices.Contains(pair.had, own.ID) {
			claim(pair, own)
		}
	}
	for _, pair := range slices.Backward(pairs) {
		for _, id := range pair.had {
			claim(pair, j.encounter(id))
		}
	}
	return pairs
}

// takesOverFromCancelled reports whether the live encounter was a readmission in error, and the stay has its own to go back to.
func (j *journal) takesOverFromCancelled(active *pairing, pairs []*pairing) bool {
	live := j.find(isLive)
	own := j.numbered(active.Visit)
	if live == nil || own == nil || own.ID == live.ID || !slices.Contains(active.had, own.ID) {
		return false
	}
	return slices.ContainsFunc(pairs, func(other *pairing) bool { return other.Status == clinical.Cancelled && other.Visit == live.Visit })
}

// settle brings the encounters to what the events come to.
func (j *journal) settle(ctx context.Context) error {
	pairs := j.pair()
	for _, pair := range pairs {
		if pair.Status != clinical.Active || pair.encounter == uuid.Nil {
			continue
		}
		if err := j.watch(ctx, pair.encounter); err != nil {
			return err
		}
	}
	if err := j.foldSurplus(ctx, pairs); err != nil {
		return err
	}
	for _, pair := range pairs {
		if pair.encounter == uuid.Nil {
			continue
		}
		if err := j.follow(ctx, pair.encounter, pair.Stay); err != nil {
			return err
		}
	}
	for _, pair := range pairs {
		if pair.encounter != uuid.Nil || pair.Overtaken || pair.Status == clinical.Cancelled {
			continue
		}
		if err := j.open(ctx, pair); err != nil {
			return err
		}
	}
	j.fileEvents(pairs)
	return j.save(ctx)
}

// watch reopens an encounter that is not live. If another is, the patient's chart goes with them.
func (j *journal) watch(ctx context.Context, id uuid.UUID) error {
	live := j.find(isLive)
	if live != nil && live.ID == id {
		return nil
	}
	if err := ReleaseHeld(ctx, j.tx, AwaitsPatient(j.patient.MRN)); err != nil {
		return err
	}
	err := j.change(ctx, id, func(stay *stay) error { return j.reopen(ctx, stay) })
	if err != nil || live == nil {
		return err
	}
	return j.foldAway(ctx, live.ID, id)
}

// foldSurplus makes one encounter of two that a late event has shown to be one stay.
func (j *journal) foldSurplus(ctx context.Context, pairs []*pairing) error {
	for _, pair := range pairs {
		for _, id := range pair.had {
			isPaired := slices.ContainsFunc(pairs, func(other *pairing) bool { return other.encounter == id })
			if isPaired || j.encounter(id).Status == clinical.Cancelled {
				continue
			}
			if err := j.foldAway(ctx, id, pair.encounter); err != nil {
				return err
			}
		}
	}
	return nil
}

func (j *journal) foldAway(ctx context.Context, from, into uuid.UUID) error {
	if err := j.fold(ctx, j.tx, j.by, from, into); err != nil {
		return err
	}
	if err := j.moveIdentifier(ctx, j.encounter(from).Visit, from, into); err != nil {
		return err
	}
	var err error
	j.encounters, err = chartdb.New(j.tx).EncountersOfPatient(ctx, j.patient.ID)
	if err != nil {
		return fmt.Errorf("list the stays of patient %s: %w", j.patient.ID, err)
	}
	return nil
}

// moveIdentifier follows a visit to another encounter, since a search by its number must find only one.
func (j *journal) moveIdentifier(ctx context.Context, visit string, from, into uuid.UUID) error {
	if visit == "" {
		return nil
	}
	move := intakedb.MoveVisitIdentifierParams{EncounterID: into, Visit: visit, FormerID: from}
	if err := intakedb.New(j.tx).MoveVisitIdentifier(ctx, move); err != nil {
		return fmt.Errorf("give encounter %s its identifier: %w", into, err)
	}
	return nil
}

// follow gives an encounter a stay's number, times, place and end. It does not reopen one.
func (j *journal) follow(ctx context.Context, id uuid.UUID, want movement.Stay) error {
	have := *j.encounter(id)
	switch {
	case have.Status == clinical.Cancelled:
		return nil
	case want.Status == clinical.Cancelled:
		return j.change(ctx, id, func(stay *stay) error { return j.cancel(ctx, stay) })
	}
	visit := have.Visit
	if j.numbered(want.Visit) == nil {
		visit = want.Visit
	}
	isCorrected := visit != have.Visit || !want.Began.Equal(have.AdmittedAt)
	hasMoved := want.Ward != "" && want.Place != movement.Place{Ward: j.wards.Name(have.Ward), Bed: have.Bed}
	endsAlike := have.DischargedAt != nil && later(*have.DischargedAt, have.AdmittedAt).Equal(want.Ended) && have.Disposition == want.Disposition
	ends := want.Status == clinical.Discharged && !endsAlike
	if !isCorrected && !hasMoved && !ends {
		return nil
	}
	return j.change(ctx, id, func(stay *stay) error {
		if isCorrected {
			if err := stay.correct(ctx, visit, want.Began); err != nil {
				return err
			}
		}
		if hasMoved {
			if err := stay.move(ctx, want.Place, want.Since); err != nil {
				return err
			}
		}
		if ends {
			return j.discharge(ctx, stay, want.Disposition, want.Ended)
		}
		return nil
	})
}

// change locks an encounter for some work, and keeps the journal's copy of it true.
func (j *journal) change(ctx context.Context, id uuid.UUID, work func(*stay) error) error {
	stay, err := lockStay(ctx, j.tx, j.by, id)
	if err != nil {
		return err
	}
	if err := work(stay); err != nil {
		return err
	}
	*j.encounter(id) = stay.Encounter
	return nil
}

// open makes an encounter for a stay. One that is already over is never seen open.
func (j *journal) open(ctx context.Context, pair *pairing) error {
	if err := ReleaseHeld(ctx, j.tx, AwaitsPatient(j.patient.MRN)); err != nil {
		return err
	}
	admission := Admission{Ward: cmp.Or(pair.Ward, UnknownWard), Bed: pair.Bed, At: pair.Began}
	if j.numbered(pair.Visit) == nil {
		admission.Visit = pair.Visit
	}
	stay, err := j.insertStay(ctx, j.tx, j.by, j.patient.ID, admission, j.encounters)
	if err != nil {
		return err
	}
	if len(pair.had) > 0 {
		if err := j.moveIdentifier(ctx, admission.Visit, pair.had[0], stay.ID); err != nil {
			return err
		}
	}
	if pair.Status == clinical.Discharged {
		if err := j.discharge(ctx, stay, pair.Disposition, pair.Ended); err != nil {
			return err
		}
	}
	pair.encounter = stay.ID
	j.encounters = append(j.encounters, stay.Encounter)
	return nil
}

// fileEvents puts an overtaken visit that has no encounter with the one that overtook it, so that they expire together.
func (j *journal) fileEvents(pairs []*pairing) {
	under := map[uuid.UUID]uuid.UUID{}
	next := uuid.Nil
	for _, pair := range slices.Backward(pairs) {
		id := pair.encounter
		if id == uuid.Nil && pair.Overtaken {
			id = next
		}
		next = cmp.Or(id, next)
		for _, event := range pair.Events {
			under[event.ID] = id
		}
	}
	for _, e := range j.entries {
		if !e.apart {
			e.file(under[e.ID], false)
		}
	}
}
