package importer_test

import (
	"bytes"
	"encoding/json"
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"runtime"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/google/uuid"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/vigil-health/vigil/internal/clinical"
	"github.com/vigil-health/vigil/internal/format/files"
	"github.com/vigil-health/vigil/internal/web"
	"github.com/vigil-health/vigil/internal/web/api"
	"github.com/vigil-health/vigil/internal/web/client"
	"github.com/vigil-health/vigil/internal/web/importer"
)

// server stands in for Vigil, to count what is asked of it at once. Each answer takes a moment of the test's own clock.
type server struct {
	// busyUntil is when live scoring will have caught up.
	busyUntil time.Time
	// progress is the importer's, if the test has one.
	progress func(sent int)

	mu                         sync.Mutex
	stays                      map[string][]api.Encounter
	requests, readings         int
	mostRequests, mostReadings int
	keysKept                   int
}

func (s *server) RoundTrip(request *http.Request) (*http.Response, error) {
	routes := http.NewServeMux()
	routes.HandleFunc("GET "+web.Prefix+"/encounters", s.list)
	routes.HandleFunc("POST "+web.Prefix+"/encounters", s.admit)
	routes.HandleFunc("POST "+web.Prefix+"/encounters/{id}/observations", s.record)
	answer := httptest.NewRecorder()
	routes.ServeHTTP(answer, request)
	return answer.Result(), nil
}

func (s *server) list(w http.ResponseWriter, r *http.Request) {
	s.mu.Lock()
	found := s.stays[r.FormValue("mrn")]
	s.mu.Unlock()
	time.Sleep(time.Millisecond)
	_ = json.NewEncoder(w).Encode(web.List[api.Encounter]{Items: found})
}

func (s *server) admit(w http.ResponseWriter, r *http.Request) {
	var admission api.Admission
	_ = json.NewDecoder(r.Body).Decode(&admission)
	s.mu.Lock()
	defer s.mu.Unlock()
	s.keysKept += len(r.Header.Values("Idempotency-Key"))
	mrn := admission.Patient.MRN
	if !admission.Backfill && len(s.stays[mrn]) > 0 {
		w.WriteHeader(http.StatusConflict)
		return
	}
	stay := api.Encounter{ID: uuid.New(), Status: clinical.Active, Visit: admission.Visit, Backfill: admission.Backfill}
	s.stays[mrn] = append(s.stays[mrn], stay)
	_ = json.NewEncoder(w).Encode(stay)
}

func (s *server) record(w http.ResponseWriter, r *http.Request) {
	var submission api.Submission
	_ = json.NewDecoder(r.Body).Decode(&submission)
	if time.Now().Before(s.busyUntil) {
		w.Header().Set("Retry-After", "1")
		w.WriteHeader(http.StatusTooManyRequests)
		return
	}
	count := len(submission.Observations)
	s.mu.Lock()
	s.requests++
	s.readings += count
	s.mostRequests = max(s.mostRequests, s.requests)
	s.mostReadings = max(s.mostReadings, s.readings)
	s.keysKept += len(r.Header.Values("Idempotency-Key"))
	s.mu.Unlock()
	time.Sleep(time.Millisecond)
	s.mu.Lock()
	s.requests--
	s.readings -= count
	s.mu.Unlock()
	_ = json.NewEncoder(w).Encode(api.Receipt{Accepted: count})
}

func (s *server) take(t *testing.T, live bool, patients []*files.Patient) importer.Summary {
	s.stays = map[string][]api.Encounter{}
	sender := importer.Importer{Client: client.Client{URL: "http://vigil.invalid", HTTP: &http.Client{Transport: s}}, Live: live, Progress: func(int) {}}
	if s.progress != nil {
		sender.Progress = s.progress
	}
	summary, err := sender.Send(t.Context(), patients)
	require.NoError(t, err)
	return summary
}

func stays(t *testing.T, count, readings int) []*files.Patient {
	table := bytes.NewBufferString("mrn,time,pulse\n")
	for n := range count {
		for minute := range readings {
			at := time.Date(1999, 3, 4, 0, minute, 0, 0, time.UTC)
			fmt.Fprintf(table, "SYNTHETIC-%d,%s,72\n", n, at.Format(time.RFC3339))
		}
	}
	return read(t, table)
}

func read(t *testing.T, table *bytes.Buffer) []*files.Patient {
	path := filepath.Join(t.TempDir(), "stays.csv")
	require.NoError(t, os.WriteFile(path, table.Bytes(), 0o600))
	collection, err := files.Read([]string{path}, &files.Profile{}, time.Time{})
	require.NoError(t, err)
	return collection.Patients
}

func TestShortStaysAreSentManyAtOnce(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var vigil server
		assert.Equal(t, importer.Summary{Patients: 40, NewStays: 40, Accepted: 400}, vigil.take(t, false, stays(t, 40, 10)))
		assert.Equal(t, 16, vigil.mostRequests)
		assert.Zero(t, vigil.keysKept, "a key would have Vigil keep each answer")
	})
}

func TestLongStaysAreSentFewAtOnce(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var vigil server
		assert.Equal(t, 30_000, vigil.take(t, false, stays(t, 10, 3000)).Accepted)
		assert.Equal(t, 8000, vigil.mostReadings)
	})
}

func TestAnImportWaitsWhileLiveScoringIsBehind(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		vigil := server{busyUntil: time.Now().Add(time.Minute)}
		assert.Equal(t, 400, vigil.take(t, false, stays(t, 40, 10)).Accepted)
	})
}

func TestALiveFilesTwoVisitsOfOnePatientJoinOneStay(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		visits := stays(t, 2, 1)
		visits[0].Subject = files.Subject{MRN: "SYNTHETIC-1", Visit: "emergency"}
		visits[1].Subject = files.Subject{MRN: "SYNTHETIC-1", Visit: "ward"}
		var vigil server
		assert.Equal(t, importer.Summary{Patients: 1, NewStays: 1, Accepted: 2}, vigil.take(t, true, visits))
	})
}

func liveHeap() int64 {
	runtime.GC()
	var memory runtime.MemStats
	runtime.ReadMemStats(&memory)
	return int64(memory.HeapAlloc)
}

func TestALongStayIsUnpackedARequestAtATime(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		const readings = 50_000
		patients := stays(t, 1, readings)
		before := liveHeap()
		var most int64
		vigil := server{progress: func(int) { most = max(most, liveHeap()-before) }}
		assert.Equal(t, readings, vigil.take(t, false, patients).Accepted)
		assert.Less(t, most, int64(60*readings), "an unpacked reading takes over 200 bytes")
	})
}

func TestARequestEndsBetweenSetsAndRepeatsAreCounted(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		table := bytes.NewBufferString("mrn,time,pulse,spo2,respiratory_rate\n")
		for row := range 1400 {
			at := time.Date(1999, 3, 4, 0, row/2, 0, 0, time.UTC)
			fmt.Fprintf(table, "SYNTHETIC-1,%s,72,98,16\n", at.Format(time.RFC3339))
		}
		var sizes []int
		vigil := server{progress: func(sent int) { sizes = append(sizes, sent) }}
		assert.Equal(t, importer.Summary{Patients: 1, NewStays: 1, Accepted: 2100, Duplicates: 2100}, vigil.take(t, false, read(t, table)))
		assert.Equal(t, []int{2001, 99}, sizes)
	})
}
