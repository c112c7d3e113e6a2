package wardtest

import (
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/google/uuid"

	"github.com/vigil-health/vigil/internal/clinical"
	"github.com/vigil-health/vigil/internal/events"
	"github.com/vigil-health/vigil/internal/platform/auth"
	"github.com/vigil-health/vigil/internal/testkit/testenv"
	"github.com/vigil-health/vigil/internal/web"
	"github.com/vigil-health/vigil/internal/web/api"
)

const patientName = "Synthetic Testperson"

// Bed is an admitted patient.
type Bed struct {
	api.Encounter
	// Name is the ward and the bed, as in "4B-12".
	Name string
	// Path is the encounter's, under /api/v1.
	Path string

	ward *Ward
}

// Admit puts a new synthetic adult in a bed, named as in "4B-12".
func (w *Ward) Admit(name string, changes ...func(*api.Admission)) *Bed {
	w.T.Helper()
	ward, bed, _ := strings.Cut(name, "-")
	admission := api.Admission{
		Patient:  api.Person{MRN: "SYNTHETIC-" + testenv.UniqueName(), Name: patientName, BirthDate: "1958-03-14"},
		Location: api.Location{Ward: ward, Bed: bed},
	}
	for _, change := range changes {
		change(&admission)
	}
	return w.Bed(Call[api.Encounter](w, auth.Nurse, "POST /encounters", admission))
}

// Bed is for an encounter that came in some other way.
func (w *Ward) Bed(encounter api.Encounter) *Bed {
	return &Bed{Encounter: encounter, Name: encounter.Ward + "-" + encounter.Bed, Path: "/encounters/" + encounter.ID.String(), ward: w}
}

// Reading is a value in its measure's canonical unit.
func Reading[V int | float64 | bool | string](measure clinical.Measure, value V) api.NewReading {
	return api.NewReading{
		Measure:     string(measure),
		Measurement: api.Measurement{Value: web.Scalar(fmt.Sprint(value)), Unit: string(measure.Definition().Unit)},
	}
}

// RespRate is breaths a minute.
func RespRate(value int) api.NewReading { return Reading(clinical.RespiratoryRate, value) }

// SpO2 is a saturation in percent.
func SpO2(value int) api.NewReading { return Reading(clinical.SpO2, value) }

// Pulse is beats a minute.
func Pulse(value int) api.NewReading { return Reading(clinical.HeartRate, value) }

// Systolic is a pressure in mmHg.
func Systolic(value int) api.NewReading { return Reading(clinical.SystolicBP, value) }

// FullSet is a complete, normal NEWS2 set, but for the readings given.
func FullSet(except ...api.NewReading) []api.NewReading {
	normal := []api.NewReading{
		RespRate(16), SpO2(98), Pulse(72), Systolic(124),
		Reading(clinical.Temperature, 36.8), Reading(clinical.ACVPU, "A"), Reading(clinical.OnOxygen, false),
	}
	return append(slices.DeleteFunc(normal, func(usual api.NewReading) bool {
		return slices.ContainsFunc(except, func(given api.NewReading) bool { return given.Measure == usual.Measure })
	}), except...)
}

// Record is a nurse charting a set now.
func (b *Bed) Record(set ...api.NewReading) api.Receipt {
	b.ward.T.Helper()
	return b.RecordAt(time.Time{}, set...)
}

// RecordAt is a nurse charting a set that was taken earlier.
func (b *Bed) RecordAt(at time.Time, set ...api.NewReading) api.Receipt {
	b.ward.T.Helper()
	set = slices.Clone(set)
	for i := range set {
		set[i].EffectiveAt = at
	}
	return Call[api.Receipt](b.ward, auth.Nurse, "POST "+b.Path+"/observations", api.Submission{Observations: set})
}

// Order is a physician changing the patient's settings.
func (b *Bed) Order(order api.Order) {
	b.ward.T.Helper()
	Call[api.SettingsVersion](b.ward, auth.Physician, "PATCH "+b.Path+"/settings", order)
}

// Discharge sends the patient home.
func (b *Bed) Discharge() {
	b.ward.T.Helper()
	Call[api.Encounter](b.ward, auth.Physician, "POST "+b.Path+"/discharge", api.Discharge{Disposition: clinical.WentHome})
}

// AwaitScoring waits until every scorer has applied everything recorded so far.
func (b *Bed) AwaitScoring() {
	b.ward.T.Helper()
	testenv.Eventually(b.ward.T, func() error {
		return testenv.Unless(!Get[api.Encounter](b.ward, b.Path).ScoringBehind, "scoring of %s is behind", b.Name)
	})
}

// Scores are the latest, once scoring has caught up.
func (b *Bed) Scores() api.Scores {
	b.ward.T.Helper()
	b.AwaitScoring()
	return Get[api.Scores](b.ward, b.Path+"/scores")
}

// Alerts are all of the stay's, once scoring has caught up.
func (b *Bed) Alerts() []events.Alert {
	b.ward.T.Helper()
	b.AwaitScoring()
	return All[events.Alert](b.ward, "/alerts?encounter_id="+b.ID.String())
}

// Alert waits for an alert under a rule, and returns the newest.
func (b *Bed) Alert(rule clinical.Rule) (newest events.Alert) {
	b.ward.T.Helper()
	testenv.Eventually(b.ward.T, func() error {
		for _, alert := range b.Alerts() {
			if alert.Rule == rule {
				newest = alert
			}
		}
		return testenv.Unless(newest.ID != uuid.Nil, "%s has no %s alert", b.Name, rule)
	})
	return newest
}

// Acknowledge is a nurse reading every alert that pages, and answering them all.
func (b *Bed) Acknowledge() {
	b.ward.T.Helper()
	alerts := b.Alerts()
	paging := slices.IndexFunc(alerts, func(alert events.Alert) bool { return alert.Pages })
	if paging < 0 {
		b.ward.T.Fatalf("nothing about %s is paging", b.Name)
	}
	shown := api.Shown{Version: alerts[paging].Version}
	for _, alert := range alerts[paging+1:] {
		if alert.Pages {
			shown.Also = append(shown.Also, api.ShownAlert{ID: alert.ID, Version: alert.Version})
		}
	}
	Call[events.Alert](b.ward, auth.Nurse, "POST /alerts/"+alerts[paging].ID.String()+"/acknowledge", shown)
}

// PageRequests is how many times Vigil has decided to call someone about the patient, once scoring has caught up.
// Every page follows from one, so this shows without waiting that no page is on its way.
func (b *Bed) PageRequests() int {
	b.ward.T.Helper()
	b.AwaitScoring()
	return b.ward.Count(fmt.Sprintf("SELECT coalesce(sum(last_page_request), 0) FROM episodes WHERE encounter_id = '%s'", b.ID))
}
