package movement_test

import (
	"testing"
	"time"

	"github.com/google/uuid"
	"github.com/stretchr/testify/assert"

	"github.com/vigil-health/vigil/internal/clinical"
	"github.com/vigil-health/vigil/internal/intake/movement"
)

// report is an event at so many minutes, of a visit that began at so many.
func report(kind movement.Kind, visit, ward string, began, at time.Duration) movement.Event {
	event := movement.Event{
		ID: uuid.Must(uuid.NewV7()), Kind: kind, Visit: visit, Place: movement.Place{Ward: ward},
		Began: start.Add(began * time.Minute), Entered: start.Add(at * time.Minute),
	}
	event.Opens = event.Places()
	return event
}

func liveWard(events ...movement.Event) string {
	for _, stay := range movement.Replay(events) {
		if stay.Status == clinical.Active {
			return stay.Ward
		}
	}
	return ""
}

func TestVisitsWithoutNumbersAreToldApartByTheirBeginnings(t *testing.T) {
	admission := report(movement.Admit, "", "4B", 200, 200)
	for _, kind := range []movement.Kind{movement.Register, movement.Admit} {
		first := report(kind, "", "ED", 0, 0)
		assert.Equal(t, "4B", liveWard(first, admission, report(movement.Discharge, "", "ED", 0, 210)), kind)
		assert.Empty(t, liveWard(first, admission, report(movement.Discharge, "", "4B", 200, 210)), kind)
		assert.Empty(t, liveWard(first, admission, report(movement.Discharge, "", "4B", 0, 5000)), kind)
	}
	mistake := report(movement.Admit, "", "9C", 300, 300)
	assert.Equal(t, "4B", liveWard(admission, mistake, report(movement.CancelAdmission, "", "9C", 300, 310)))
	datedBack := report(movement.Admit, "", "4B", 100, 220)
	assert.Empty(t, liveWard(admission, datedBack, report(movement.Discharge, "", "4B", 100, 400)))
}

func TestAnInpatientsEmergencyVisitDoesNotEndTheirStay(t *testing.T) {
	admission := report(movement.Admit, "V1", "4B", 0, 0)
	arrival := report(movement.Register, "V2", "ED", 3000, 3000)
	departure := report(movement.Discharge, "V2", "ED", 3000, 3200)
	assert.Equal(t, "ED", liveWard(admission, arrival))
	assert.Equal(t, "4B", liveWard(admission, arrival, departure))
	assert.Empty(t, liveWard(admission, arrival, departure, report(movement.Discharge, "V1", "4B", 0, 2000)))

	death := departure
	death.Disposition = clinical.Died
	assert.Empty(t, liveWard(admission, arrival, death))
	byStaff := departure
	byStaff.Direct = true
	byStaff.Visit = "" // staff name the encounter
	byStaff.With = arrival.ID
	assert.Empty(t, liveWard(admission, arrival, byStaff))
}

func TestEventsWithNoNumberGoBackToTheStayOnceAVisitWithinItHasEnded(t *testing.T) {
	bare := func(kind movement.Kind, ward string, at time.Duration) movement.Event {
		event := report(kind, "", ward, 0, at)
		event.Began = time.Time{}
		event.Emergency = ward == "ED"
		return event
	}
	for _, number := range []string{"V1", ""} {
		admission := report(movement.Admit, number, "4B", 0, 0)
		arrival := bare(movement.Register, "ED", 200)
		departure := bare(movement.Discharge, "ED", 300)
		home := bare(movement.Discharge, "5C", 500)
		assert.Equal(t, "4B", liveWard(admission, arrival, departure), number)
		assert.Equal(t, "4B", liveWard(admission, arrival, departure, bare(movement.Discharge, "ED", 310)), number)
		assert.Empty(t, liveWard(admission, arrival, departure, bare(movement.Move, "5C", 400), home), number)
		assert.Empty(t, liveWard(admission, arrival, home), number)
	}
	ward := report(movement.Admit, "V1", "4B", 0, 0)
	theatre := report(movement.Admit, "V2", "DAY", 100, 100)
	back := report(movement.Discharge, "V2", "DAY", 100, 200)
	assert.Empty(t, liveWard(ward, theatre, back, bare(movement.Discharge, "4B", 300)))
	assert.Equal(t, "4B", liveWard(ward, theatre, back, bare(movement.Discharge, "DAY", 300)))
}
