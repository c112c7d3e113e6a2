package upgrade_test

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"sync/atomic"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/vigil-health/vigil/internal/dev/demofacility"
	"github.com/vigil-health/vigil/internal/events"
	"github.com/vigil-health/vigil/internal/platform/auth"
	"github.com/vigil-health/vigil/internal/platform/kafka"
	"github.com/vigil-health/vigil/internal/testkit/testenv"
)

// awaitPages waits for as many pages as are wanted, and checks who got each.
func (s *site) awaitPages(patient stay, want ...string) {
	s.t.Helper()
	var recipients []string
	testenv.Eventually(s.t, func() error {
		recipients = nil
		for _, page := range s.pagesAbout(patient) {
			recipients = append(recipients, page.Recipient)
		}
		return testenv.Unless(len(recipients) >= len(want), "only %q have been paged", recipients)
	})
	require.ElementsMatch(s.t, want, recipients)
}

func runningEscalation(s *site) func(*site) {
	patient := s.admit("PAGED-1", "HDU")
	s.record(patient, now(), fullSet(150)...)
	s.awaitPages(patient, "nurse in charge")

	return func(s *site) {
		s.awaitPages(patient, "nurse in charge", "registrar", "consultant")
		pages := s.pagesAbout(patient)
		assert.True(s.t, pages[1].CreatedAt.After(s.started), "the next step was called before the upgrade")
		s.send(auth.Physician, "POST /pages/"+pages[2].ID.String()+"/acknowledge", "{}")
		alerts := list[resource](s, "/alerts?status=acknowledged&encounter_id="+patient.ID)
		assert.NotEmpty(s.t, alerts)

		next := s.admit("PAGED-2", "4B")
		s.record(next, now(), fullSet(150)...)
		testenv.Eventually(s.t, func() error {
			return testenv.Unless(len(s.pagesAbout(next)) > 0, "a new patient has not been paged about")
		})
		assert.Len(s.t, s.pagesAbout(patient), 3)
	}
}

func openBundle(s *site) func(*site) {
	patient := s.admit("SEPSIS-1", "4B")
	s.record(patient, s.ago(10*time.Minute), fullSet(88)...)
	path := "/sepsis-bundles/" + decode[resource](s, s.send(auth.Physician, "POST "+patient.path()+"/sepsis-bundles", "{}")).ID
	s.send(auth.Nurse, "PUT "+path+"/elements/blood_cultures", `{"status": "done"}`)

	return func(s *site) {
		s.send(auth.Nurse, "PUT "+path+"/elements/antibiotics", `{"status": "done"}`)
		assert.Equal(s.t, "open", get[resource](s, path).Status)
		s.record(patient, now(), `"measure": "lactate", "value": 1.1, "unit": "mmol/L", "source": "lab"`)
		s.awaitStatus(path, "compliant")
	}
}

func draftSummary(s *site) func(*site) {
	patient := s.admit("HOME-1", "4B")
	set := s.record(patient, s.ago(5*time.Hour), fullSet(96)...)
	s.record(patient, s.ago(time.Hour), fullSet(70)...)
	s.send(auth.Nurse, "POST "+patient.path()+"/discharge", `{"disposition": "home"}`)
	path := patient.path() + "/discharge-summary"
	s.awaitStatus(path, "draft")
	draft := get[any](s, path)

	return func(s *site) {
		assertKept(s, path, draft, get[any](s, path))
		assert.Contains(s.t, s.send(auth.Physician, "GET "+path+"/html", ""), "HOME-1")
		s.send(auth.Physician, "POST "+path+"/sign", `{"version": 1}`)
		s.awaitStatus(path, "signed")
		s.send(auth.Nurse, "POST /observations/"+set.Items[0].ID+"/amend", `{"value": 69, "reason": "digits swapped"}`)
		s.awaitStatus(path+"?version=2", "draft")
	}
}

// parkedCase parks a copy of one of the release's own events, which lacks its key.
func parkedCase(s *site) func(*site) {
	patient := s.admit("CASE-1", "4B")
	s.record(patient, now(), fullSet(75)...)
	s.awaitScoring(patient)
	broker := kafka.Config{Seeds: []string{s.Kafka}}
	published := testenv.Published(s.t, broker, events.ObservationRecorded)
	event := published[slices.IndexFunc(published, func(m events.Message) bool { return string(m.Key) == patient.ID })]
	testenv.Produce(s.t, broker, events.Message{Topic: event.Topic, Value: event.Value})
	var parked []resource
	testenv.Eventually(s.t, func() error {
		parked = list[resource](s, "/dead-letters?status=waiting&group=news2-scoring")
		return testenv.Unless(len(parked) == 1, "%d cases wait", len(parked))
	})
	path := "/dead-letters/" + parked[0].ID
	s.send(auth.Operator, "POST "+path+"/corrections", fmt.Sprintf(`{"key": %q, "reason": "given its key"}`, patient.ID))
	was := get[any](s, path)

	return func(s *site) {
		assertKept(s, path, was, get[any](s, path))
		// The release stored the correction for one group's case, and no retry has named it.
		other := list[resource](s, "/dead-letters?status=waiting&group=sofa-scoring")[0]
		s.run("dead-letters", "retry", other.ID, "--reason", "it has been corrected", "--wait", "1m", "--exit-status")
		s.awaitStatus(path, "resolved")
		assert.Zero(s.t, get[stay](s, patient.path()).ParkedEvents)
	}
}

// reportUnderWay has a facility's server answer some queries, and throttle the rest until the upgrade.
func reportUnderWay(s *site) func(*site) {
	const answeredAtFirst = 30
	var requests atomic.Int64
	var upgraded atomic.Bool
	facility := &demofacility.Server{Secret: "synthetic-secret", Lenient: true}
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if requests.Add(1) > answeredAtFirst && !upgraded.Load() {
			w.Header().Set("Retry-After", "5")
			w.WriteHeader(http.StatusTooManyRequests)
			return
		}
		facility.ServeHTTP(w, r)
	}))
	s.t.Cleanup(server.Close)
	s.send(auth.Admin, "POST /facilities", fmt.Sprintf(`{"id": "general", "name": "Synthetic General", "time_zone": "UTC",
		"fhir": {"base_url": %q}, "authentication": {"scheme": "oauth", "client_id": "vigil", "secret": %q}}`, server.URL, facility.Secret))
	var patients []string
	for i := range demofacility.Patient(10) {
		patients = append(patients, (demofacility.AdmittedBy(s.began.AddDate(0, -2, 0)) + i).ID())
	}
	path := "/reports/" + decode[resource](s, s.send(auth.Admin, "POST /reports", fmt.Sprintf(
		`{"facility_id": "general", "measures": ["cdc-ase-2018"], "start": "2020-01-01", "end": "2999-01-01", "patient_ids": ["%s"]}`,
		strings.Join(patients, `", "`)))).ID
	testenv.Eventually(s.t, func() error {
		return testenv.Unless(requests.Load() > answeredAtFirst, "the facility has had %d requests: %v", requests.Load(), get[any](s, path))
	})

	return func(s *site) {
		require.Equal(s.t, "acquiring", get[resource](s, path).Status)
		upgraded.Store(true)
		s.awaitStatus(path, "submitted")
		report := get[struct{ Entries map[string]int }](s, path)
		assert.Equal(s.t, map[string]int{"Submitted": 9, "NotReportable": 1}, report.Entries, "what any ten of the demo's stories add up to")
		assert.Contains(s.t, s.send(auth.Admin, "GET "+path+"/files/manifest.ndjson", ""), "MeasureReport")
	}
}

// stuckReport has two patients whom a facility's server refuses, and whose cases wait for an operator.
func stuckReport(s *site) func(*site) {
	first := demofacility.AdmittedBy(s.began.AddDate(0, -2, 0)) / 10 * 10
	var mended atomic.Bool
	facility := &demofacility.Server{Secret: "synthetic-secret", Lenient: true}
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if r.URL.Path == "/Encounter" && !strings.Contains(r.URL.RawQuery, first.ID()) && !mended.Load() {
			w.WriteHeader(http.StatusBadRequest)
			return
		}
		facility.ServeHTTP(w, r)
	}))
	s.t.Cleanup(server.Close)
	s.send(auth.Admin, "POST /facilities", fmt.Sprintf(`{"id": "annex", "name": "Synthetic Annex", "time_zone": "UTC",
		"fhir": {"base_url": %q}, "authentication": {"scheme": "oauth", "client_id": "vigil", "secret": %q}}`, server.URL, facility.Secret))
	path := "/reports/" + decode[resource](s, s.send(auth.Admin, "POST /reports", fmt.Sprintf(
		`{"facility_id": "annex", "measures": ["cdc-ase-2018"], "start": "2020-01-01", "end": "2999-01-01", "patient_ids": [%q, %q, %q]}`,
		first.ID(), (first+1).ID(), (first+2).ID()))).ID
	var parked []resource
	testenv.Eventually(s.t, func() error {
		parked = list[resource](s, "/dead-letters?status=waiting&group=report-steps")
		return testenv.Unless(len(parked) == 2, "%d cases wait", len(parked))
	})

	return func(s *site) {
		assert.Contains(s.t, s.send(auth.Admin, "GET "+path, ""), parked[0].ID)
		mended.Store(true)
		s.run("dead-letters", "retry", parked[0].ID, "--reason", "the server is mended")
		s.run("dead-letters", "discard", parked[1].ID, "--reason", "not ours")
		s.awaitStatus(path, "submitted")
		s.awaitStatus("/dead-letters/"+parked[0].ID, "resolved")
		assert.Equal(s.t, map[string]int{"Submitted": 2, "Excluded": 1}, get[struct{ Entries map[string]int }](s, path).Entries)
		assert.Len(s.t, list[resource](s, "/dead-letters?group=report-steps"), 2, "no step has a second case")
	}
}
