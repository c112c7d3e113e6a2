package fhirapi_test

import (
	"encoding/json"
	"fmt"
	"net/http"
	"strconv"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/google/uuid"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/vigil-health/vigil/internal/clinical"
	"github.com/vigil-health/vigil/internal/format/fhir"
	"github.com/vigil-health/vigil/internal/intake"
	"github.com/vigil-health/vigil/internal/intake/inbox"
	"github.com/vigil-health/vigil/internal/platform/auth"
	"github.com/vigil-health/vigil/internal/platform/postgres"
	"github.com/vigil-health/vigil/internal/testkit/scoringtest"
	"github.com/vigil-health/vigil/internal/web/api"
)

func forBothKinds(t *testing.T, test func(t *testing.T, f *feed, kind string)) {
	t.Parallel()
	for _, kind := range []string{"transaction", "batch"} {
		t.Run(kind, func(t *testing.T) {
			t.Parallel()
			test(t, openFeed(t), kind)
		})
	}
}

func TestHalfOfASetIsNeverScored(t *testing.T) {
	forBothKinds(t, func(t *testing.T, f *feed, kind string) {
		stay, patient := f.admit()
		// Each set scores 4, and the first half of the second with the second half of the first would score 8.
		for i, set := range [][]string{
			{breaths(16), pulse(70), saturation(93), temperature(39.5)},
			{breaths(22), pulse(115), saturation(98), temperature(37)},
		} {
			var entries []string
			for _, members := range set {
				entries = append(entries, observed(patient, f.then.Add(time.Duration(i)*time.Minute), members))
			}
			f.post(kind, entries...)
		}
		engines := f.Engines()
		for seq := range int64(f.Count("SELECT seq FROM encounters WHERE id = $1", stay.ID)) {
			stay.ScoreWith(engines, seq+1)
			for _, score := range stay.History(clinical.NEWS2) {
				assert.Equal(t, 4, *score.Total)
			}
		}
		assert.Len(t, stay.History(clinical.NEWS2), 2)
		assert.Zero(t, f.PageRequests(stay.ID))
	})
}

func TestABundleMakesOneSetForEachStayAndTime(t *testing.T) {
	forBothKinds(t, func(t *testing.T, f *feed, kind string) {
		_, known := f.admit()
		const fresh = "urn:uuid:patient"
		later := f.then.Add(time.Minute)
		report := fmt.Sprintf(`{"resourceType":"DiagnosticReport","status":"final","subject":{"reference":%q},"effectiveDateTime":%q,
			"contained":[{"resourceType":"Observation","status":"final",%s}]}`, fresh, f.then.Format(time.RFC3339), temperature(37))
		responses := f.post(kind,
			observed(known, later, pulse(81)),
			observed(fresh, f.then, pulse(60)),
			observed(known, f.then, pressure(120, 80)),
			observed(known, f.then, measured("8867-4", "Heart rate", 7, "furlongs")), // the next makes its stand-in needless
			observed(known, f.then, pulse(80)),
			observed(known, f.then, pulse(80)),
			observed(known, later, measured("9279-1", "Respiratory rate", 7, "furlongs")),
			entryOf("", report),
			entryOf("", `{"resourceType":"Encounter","status":"in-progress","subject":{"reference":"urn:uuid:patient"}}`),
			entryOf(fresh, `{"resourceType":"Patient","identifier":[{"value":"SYNTHETIC-2"}]}`),
		)
		assert.Equal(t, "201 201 201 202 201 200 201 202 201 201", codesOf(responses))
		assert.Equal(t, responses[4].Location, responses[5].Location)
		assert.Equal(t, []string{
			"diastolic_bp=80 heart_rate=80 systolic_bp=120", "heart_rate=81 respiratory_rate=not_measurable", "heart_rate=60 temperature=37",
		}, f.sets())
		assert.Equal(t, 3, f.count("outbox WHERE topic = 'observation.recorded'"))
		assert.Equal(t, 2, f.count("audit_entries WHERE action LIKE 'observation.%'"), "one for each stay")
		assert.Equal(t, 2, f.count("inbound_messages WHERE status = 'held'"))
		for _, i := range []int{0, 2, 5} {
			assert.Equal(t, f.send("GET /"+responses[i].Location, nil).Header().Get("ETag"), responses[i].ETag)
		}
	})
}

func TestVersionsOfOneResultInOneBundle(t *testing.T) {
	forBothKinds(t, func(t *testing.T, f *feed, kind string) {
		_, patient := f.admit()
		original := observed(patient, f.then, identified("P"), pulse(180))
		mistake := observed(patient, f.then.Add(time.Minute), identified("T"), temperature(39))
		condition := `"ifNoneExist":"identifier=https://hospital.example/results|S"`
		responses := f.post(kind,
			original,
			observed(patient, f.then, identified("P"), pulse(80), status("corrected")),
			observed(patient, f.then, identified("R"), breaths(16)),
			observed(patient, f.then, identified("R"), breaths(60), status("preliminary")),
			mistake,
			observed(patient, f.then.Add(time.Minute), identified("T"), temperature(39), status("entered-in-error")),
			entryOf("", observation(patient, f.then, identified("S"), saturation(97)), condition),
			entryOf("", observation(patient, f.then, identified("S"), saturation(79)), condition),
		)
		assert.Equal(t, "201 200 201 200 201 200 201 200", codesOf(responses))
		for i := 0; i < len(responses); i += 2 {
			assert.Equal(t, responses[i].Location, responses[i+1].Location)
		}
		charted := []string{"heart_rate=80 respiratory_rate=16 spo2=97"}
		assert.Equal(t, charted, f.sets())
		assert.Zero(t, f.count("observations WHERE number = 180"), "a value that was never in force is never scored")

		assert.Equal(t, "200 200", codesOf(f.post(kind, original, mistake)))
		assert.Equal(t, charted, f.sets(), "a resent original undoes nothing")
	})
}

func TestABatchEntryFailsAloneAndTheRestAreStillOneSet(t *testing.T) {
	t.Parallel()
	f := openFeed(t)
	_, patient := f.admit()
	other, _ := f.admit()
	entries := []string{
		observed(patient, f.then, pulse(80)),
		observed("Patient/"+uuid.NewString(), f.then, saturation(97)),
		observed(patient, f.then, temperature(37), fmt.Sprintf(`"encounter":{"reference":"Encounter/%s"}`, other.ID)),
		entryOf("urn:uuid:nameless", `{"resourceType":"Patient"}`),
		observed("urn:uuid:nameless", f.then, pulse(99)),
		`{"request":{"method":"GET","url":"Patient/nobody"}}`,
		observed(patient, f.then, breaths(16)),
	}
	refused := f.send("POST ", bundleOf("transaction", entries[:3]...))
	assert.Equal(t, http.StatusUnprocessableEntity, refused.Code)
	assert.Contains(t, refused.Body.String(), "entry[1]")
	assert.Empty(t, f.sets())
	assert.Empty(t, f.messages())

	assert.Equal(t, "201 422 409 422 422 404 201", codesOf(f.post("batch", entries...)))
	assert.Equal(t, []string{"heart_rate=80 respiratory_rate=16"}, f.sets())
	assert.Equal(t, []string{"Bundle applied"}, f.messages())
}

func TestBundlesThatComeAtOnceAreEachAnsweredAlone(t *testing.T) {
	t.Parallel()
	f := openFeed(t)
	stay, patient := f.admit()
	_, other := f.admit()
	const each = 12
	var senders sync.WaitGroup
	expect := func(code int, entries ...string) {
		senders.Go(func() { assert.Equal(t, code, f.send("POST ", bundleOf("transaction", entries...)).Code) })
	}
	for i := range each {
		at := f.then.Add(time.Duration(i) * time.Second)
		name := identified(strconv.Itoa(i))
		expect(http.StatusOK, observed(patient, at, name, pulse(70)), observed(patient, at, breaths(16)))
		expect(http.StatusOK, observed(patient, at, name, pulse(80), status("corrected")))
		expect(http.StatusUnprocessableEntity, observed(other, at, pulse(99)), observed("Patient/nobody", at, pulse(99)))
		expect(http.StatusConflict, observed(other, at, pulse(99)), observed(other, at, pulse(98), fmt.Sprintf(`"encounter":{"reference":"Encounter/%s"}`, stay.ID)))
	}
	senders.Wait()
	assert.Equal(t, []string{"heart_rate 80 12", "respiratory_rate 16 12"},
		f.texts("SELECT concat_ws(' ', measure, trim_scale(number), count(*)) FROM observations WHERE status = 'current' GROUP BY measure, number ORDER BY 1"))
	assert.Equal(t, f.count("outbox WHERE topic = 'observation.recorded'")+1, f.Count("SELECT seq FROM encounters WHERE id = $1", stay.ID))
}

func TestAWithdrawalThatFoundNothingChangesNothingWhenItIsResent(t *testing.T) {
	t.Parallel()
	f := openFeed(t)
	_, patient := f.admit()
	withdrawal := observed(patient, f.then, identified("K"), measured("2823-3", "Potassium", 4, "mmol/L"), status("entered-in-error"))
	f.post("transaction", withdrawal)
	f.post("transaction", observed(patient, f.then, identified("K"), measured("2823-3", "Potassium", 7, "furlongs")))
	f.post("transaction", withdrawal)
	assert.Equal(t, 1, f.count("held_results WHERE NOT superseded"))
}

func TestMoreReadingsForOneTimeThanASetHoldsAreAllKept(t *testing.T) {
	t.Parallel()
	f := openFeed(t)
	_, patient := f.admit()
	var entries []string
	for i := range intake.MaxSet + 1 {
		entries = append(entries, observed(patient, f.then, measured("29463-7", "Weight", fmt.Sprintf("%d.%d", 50+i/10, i%10), "kg")))
	}
	f.post("transaction", entries...)
	assert.Equal(t, len(entries), f.count("observations"))
}

func TestABundleIsKeptAsItCameAndIsKnownAgain(t *testing.T) {
	t.Parallel()
	f := openFeed(t)
	_, patient := f.admit()
	entries := []string{observed(patient, f.then, identified("P"), pulse(80)), observed(patient, f.then, pressure(120, 80))}
	first := f.post("transaction", entries...)
	var senders sync.WaitGroup
	for range 3 {
		senders.Go(func() { assert.Equal(t, http.StatusOK, f.send("POST ", bundleOf("transaction", entries...)).Code) })
	}
	senders.Wait()
	assert.Equal(t, []string{"Bundle applied 3"}, f.messages())
	again := f.post("batch", entries[1], entries[0])
	assert.Equal(t, "200 200", codesOf(again))
	assert.Equal(t, first[0].Location, again[1].Location)
	assert.Equal(t, []string{"diastolic_bp=80 heart_rate=80 systolic_bp=120"}, f.sets())

	kept, err := api.ReadMessage(t.Context(), f.DB, auth.Vigil, uuid.MustParse(f.texts("SELECT id::text FROM inbound_messages ORDER BY id")[0]))
	require.NoError(t, err)
	assert.Equal(t, bundleOf("transaction", entries...), kept.Raw)
}

func TestAResentObservationDoesNotEndALaterVersionThatIsHeld(t *testing.T) {
	t.Parallel()
	f := openFeed(t)
	stay, patient := f.admit()
	potassium := func(value, unit string) string {
		return identified("K") + "," + measured("2823-3", "Potassium", value, unit)
	}
	original := observation(patient, f.then, potassium("4.1", "mmol/L"))
	f.post("transaction", entryOf("", original))
	f.post("transaction", observed(patient, f.then, potassium("7.9", "furlongs"), `"interpretation":[{"coding":[{"code":"HH"}]}]`))
	require.Equal(t, 1, f.PageRequests(stay.ID))

	f.post("batch", entryOf("", original), observed(patient, f.then, pulse(80)))
	assert.Equal(t, http.StatusOK, f.send("POST /Observation", []byte(original)).Code)
	assert.Equal(t, 1, f.count("held_results WHERE NOT superseded"))

	f.post("transaction", observed(patient, f.then, potassium("4.1", "mmol/L"), `"note":[{"text":"checked again"}]`))
	assert.Zero(t, f.count("held_results WHERE NOT superseded"))
	assert.NotContains(t, f.messages(), "Observation held")
}

func TestHeldObservationsOfABundleAreSeparateMessagesAndAreChartedAsOneSet(t *testing.T) {
	t.Parallel()
	f := openFeed(t)
	const patient = "urn:uuid:patient"
	local := `"code":{"coding":[{"system":"urn:local","code":"LACT"}]},"valueQuantity":{"value":1.1,"unit":"mmol/L"}`
	entries := []string{
		entryOf(patient, `{"resourceType":"Patient","identifier":[{"value":"SYNTHETIC-1"}]}`),
		observed(patient, f.then, pulse(80)), observed(patient, f.then, breaths(16)), observed(patient, f.then, breaths(16)), observed(patient, f.then, local),
	}
	assert.Equal(t, "201 202 202 202 202", codesOf(f.post("transaction", entries...)))
	assert.Equal(t, []string{"Observation held", "Observation held 1", "Observation held"}, f.messages())

	f.Do(func(tx *postgres.Tx) error {
		_, _, err := f.Intake.Admit(t.Context(), tx, scoringtest.Physician, intake.Admission{Patient: intake.Person{MRN: "SYNTHETIC-1"}, Ward: "4B"})
		return err
	})
	require.NoError(t, f.inbox.RunDue(t.Context()))
	assert.Equal(t, []string{"heart_rate=80 respiratory_rate=16"}, f.sets())

	f.Do(func(tx *postgres.Tx) error {
		_, err := f.inbox.Map(t.Context(), tx, auth.Vigil, inbox.Mapping{Sender: "charting", System: "urn:local", Code: "LACT", Measure: clinical.Lactate})
		return err
	})
	require.NoError(t, f.inbox.Reread(t.Context()))
	assert.Equal(t, []string{"heart_rate=80 respiratory_rate=16", "lactate=1.1"}, f.sets())
	assert.Zero(t, f.count("inbound_messages WHERE status <> 'applied'"))
}

func TestALaterVersionFindsItsOwnReadingsInASet(t *testing.T) {
	t.Parallel()
	f := openFeed(t)
	stay, patient := f.admit()
	issued := func(after time.Duration) string {
		return fmt.Sprintf(`"issued":%q`, f.then.Add(after).Format(time.RFC3339))
	}
	first := f.post("transaction",
		observed(patient, f.then, pulse(80)), observed(patient, f.then, pressure(120, 80)), observed(patient, f.then, breaths(16), issued(time.Minute)))
	update := func(location string, members ...string) {
		id := fmt.Sprintf(`"id":%q`, strings.TrimPrefix(location, "Observation/"))
		response := f.send("PUT /"+location, []byte(observation(patient, f.then, append(members, id)...)))
		require.Equal(t, http.StatusOK, response.Code, response.Body.String())
		var stored fhir.Observation
		require.NoError(t, json.Unmarshal(response.Body.Bytes(), &stored))
		assert.Equal(t, location, "Observation/"+stored.ID)
	}
	update(first[0].Location, pulse(99), status("preliminary"))
	update(first[2].Location, breaths(30), status("corrected"), issued(time.Second))
	assert.Equal(t, []string{"diastolic_bp=80 heart_rate=80 respiratory_rate=16 systolic_bp=120"}, f.sets(), "both are older versions")

	update(first[1].Location, pressure(120, 80), status("entered-in-error"))
	assert.Equal(t, []string{"heart_rate=80 respiratory_rate=16"}, f.sets())

	typed := stay.Submit(intake.Submission{Readings: []clinical.RawReading{{Measure: "spo2", Value: "97", At: f.then}}})
	update("Observation/"+typed[0].Reading.ID.String(), saturation(95), status("preliminary"))
	assert.Contains(t, f.sets(), "spo2=95", "any version follows a reading that came by another way in")
}
