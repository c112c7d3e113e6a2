package intake

import (
	"context"
	"slices"

	"github.com/google/uuid"

	"github.com/vigil-health/vigil/internal/clinical"
	"github.com/vigil-health/vigil/internal/intake/movement"
	"github.com/vigil-health/vigil/internal/platform/auth"
	"github.com/vigil-health/vigil/internal/platform/postgres"
	"github.com/vigil-health/vigil/internal/platform/postgres/models"
)

// TakeEvent keeps a feed's event about a patient, and brings their encounters to what all the events now come to.
// It gives the event's encounter, which is nil if there is none so far.
func (s Service) TakeEvent(ctx context.Context, tx *postgres.Tx, by auth.Principal, patientID uuid.UUID, event movement.Event) (*models.Encounter, error) {
	j, err := s.openJournal(ctx, tx, by, patientID)
	if err != nil {
		return nil, err
	}
	event.Key = event.Fingerprint()
	if known := slices.IndexFunc(j.entries, func(e *entry) bool { return e.Key == event.Key }); known >= 0 {
		return j.encounter(j.entries[known].encounter), nil
	}
	live := j.find(isLive)
	isWatched := live != nil
	if isWatched && event.Admits() && j.isNewVisit(event.Visit) && live.LastReadingAt != nil {
		event.Interrupts = event.Interrupts || event.At().Sub(*live.LastReadingAt) <= movement.SameArrival
	}
	if isWatched && event.Elsewhere {
		event.Opens = false // an outpatient visit does not take over from a stay
	}
	own := j.numbered(event.Visit)
	if own != nil && own.Backfill && isWatched && event.Places() {
		// The number must stay with the history that has it.
		event.Kind = movement.Move
		event.Visit = ""
		event.Opens = false
		own = nil
	}
	added := j.receive(event)
	if own != nil && j.isApart(own.ID) {
		if own.Backfill && event.Places() {
			j.add(movement.Event{Kind: movement.CancelDischarge, Visit: event.Visit, Entered: added.At()}).file(own.ID, true)
		}
		added.file(own.ID, true)
		err = j.settleApart(ctx, own.ID, event.Places() || event.Kind == movement.CancelDischarge)
	} else {
		err = j.settle(ctx)
	}
	if err != nil {
		return nil, err
	}
	return j.encounter(added.encounter), j.followLeave(ctx, added)
}

// KnowsVisit reports whether a visit has been reported, even if no encounter now has its number.
func (s Service) KnowsVisit(ctx context.Context, tx *postgres.Tx, by auth.Principal, patientID uuid.UUID, visit string) (bool, error) {
	j, err := s.openJournal(ctx, tx, by, patientID)
	if err != nil {
		return false, err
	}
	return !j.isNewVisit(visit), nil
}

func (j *journal) isNewVisit(visit string) bool {
	return visit == "" || !slices.ContainsFunc(j.entries, func(e *entry) bool { return e.Visit == visit && e.Opens })
}

// TakeEventsOf is TakeEvent for a sender that names the encounter. An event is taken for a resend only if it has a key.
func (s Service) TakeEventsOf(ctx context.Context, tx *postgres.Tx, by auth.Principal, id uuid.UUID, events ...movement.Event) (models.Encounter, error) {
	j, _, err := s.openJournalOf(ctx, tx, by, id)
	if err != nil {
		return models.Encounter{}, err
	}
	if err := j.takeFor(ctx, id, events...); err != nil {
		return models.Encounter{}, err
	}
	// A cancelled encounter is never reopened, so a later admission of its visit has one of its own.
	encounter := j.encounter(id)
	if successor := j.numbered(encounter.Visit); successor != nil {
		encounter = successor
	}
	return *encounter, nil
}

func (j *journal) takeFor(ctx context.Context, id uuid.UUID, events ...movement.Event) error {
	apart := j.isApart(id)
	anchor := j.anchorOf(id)
	wakes := false
	for _, event := range events {
		event.With = anchor
		event.Current = event.Kind == movement.Move && isLive(*j.encounter(id))
		if event.Key != "" {
			event.Key += " " + id.String()
		}
		added := j.receive(event)
		if added != nil {
			added.file(id, apart)
			wakes = wakes || event.Kind == movement.CancelDischarge
		}
	}
	if apart {
		return j.settleApart(ctx, id, wakes)
	}
	return j.settle(ctx)
}

// anchorOf gives an event of the visit that an encounter now stands for.
func (j *journal) anchorOf(id uuid.UUID) uuid.UUID {
	events := eventsOf(j.entriesOf(id))
	for _, pair := range j.pair() {
		if pair.encounter == id && slices.Contains(pair.had, id) {
			events = pair.Events
		}
	}
	for _, event := range slices.Backward(events) {
		if event.Opens {
			return event.ID
		}
	}
	return uuid.Nil
}

// settleApart goes by one encounter's own events. If they have the patient in hospital and wakes is set, it rejoins the others.
func (j *journal) settleApart(ctx context.Context, id uuid.UUID, wakes bool) error {
	want := movement.Tell(eventsOf(j.entriesOf(id)))
	encounter := j.encounter(id)
	isAlongside := encounter.Backfill && slices.ContainsFunc(want.Events, func(e movement.Event) bool { return e.Alongside })
	if want.Status == clinical.Active && wakes && (j.find(isLive) == nil || isAlongside) {
		j.setApart(id, false)
		return j.settle(ctx)
	}
	staysEnded := encounter.Status == clinical.Cancelled || want.Status == clinical.Active && encounter.Status != clinical.Active
	if !staysEnded {
		if err := j.follow(ctx, id, want); err != nil {
			return err
		}
	}
	return j.save(ctx)
}
