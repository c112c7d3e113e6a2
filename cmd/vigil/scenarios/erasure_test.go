package scenarios_test

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"regexp"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/google/uuid"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/vigil-health/vigil/cmd/vigil/internal/retention/erasure"
	"github.com/vigil-health/vigil/internal/clinical"
	"github.com/vigil-health/vigil/internal/clinical/care"
	"github.com/vigil-health/vigil/internal/dev/demofacility"
	"github.com/vigil-health/vigil/internal/events"
	"github.com/vigil-health/vigil/internal/flow"
	"github.com/vigil-health/vigil/internal/paging/pager"
	"github.com/vigil-health/vigil/internal/platform/auth"
	"github.com/vigil-health/vigil/internal/reporting"
	"github.com/vigil-health/vigil/internal/reporting/facility"
	"github.com/vigil-health/vigil/internal/testkit/flowtest"
	"github.com/vigil-health/vigil/internal/testkit/testenv"
	"github.com/vigil-health/vigil/internal/testkit/wardtest"
	"github.com/vigil-health/vigil/internal/web/api"
	"github.com/vigil-health/vigil/internal/web/reportapi"
)

const (
	erasedMRN   = "ERASED-77"
	erasedAlias = "MERGED-78"
	erasedName  = "Vanishing"
	formerName  = "Bygone"
	// The facility's FHIR server knows the patient by one id, and somebody else by the other.
	erasedReported, keptReported demofacility.Patient = 1010, 2020
)

func erasedPID(mrn string) string {
	return "PID|1||" + mrn + "^^^HOSP^MR||" + erasedName + "^Synthetic||19580314"
}

// reportOnErased submits a report for which the facility's record of the patient has their MRN.
func reportOnErased(ward *wardtest.Ward) {
	server := &demofacility.Server{Secret: testenv.UniqueName()}
	record := regexp.MustCompile(fmt.Sprintf(`"name":\[\{"text":"Synthetic Patient %d"\}\],"birthDate":"[^"]*"`, erasedReported))
	listening := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		answer := httptest.NewRecorder()
		server.ServeHTTP(answer, r)
		w.Header().Set("Content-Type", answer.Header().Get("Content-Type"))
		w.WriteHeader(answer.Code)
		fmt.Fprint(w, record.ReplaceAllString(answer.Body.String(),
			`"identifier":[{"value":"`+erasedMRN+`"}],"name":[{"family":"`+erasedName+`"}],"birthDate":"1958-03-14"`))
	}))
	ward.T.Cleanup(listening.Close)
	site := server.Facility("synthetic", listening.URL)
	site.Census.Cron = "0 12 29 2 *"
	site.Measures = facility.Schedule{}
	wardtest.Call[facility.Facility](ward, auth.Admin, "PUT /facilities/"+site.ID, site)
	wardtest.Call[reportapi.Report](ward, auth.Physician, "POST /reports", reportapi.ReportRequest{
		FacilityID: site.ID, Measures: []string{facility.DefaultMeasure}, Start: "2020-01-01", End: "2025-12-31",
		PatientIDs: []string{erasedReported.ID(), keptReported.ID()},
	})
}

func admitAlias(ward *wardtest.Ward) wardtest.Response {
	admission := fmt.Sprintf(`{"patient": {"mrn": %q, "authority": "HOSP", "name": "Synthetic %s"}, "ward": "5A", "bed": "1"}`, erasedAlias, erasedName)
	return ward.Send(auth.Nurse, "POST /api/v1/encounters", admission, "Idempotency-Key", "first")
}

// leaveTraces takes a patient who has had two records through every way in, and leaves them in hospital.
func leaveTraces(f *feed) (bed *wardtest.Bed, ids []string) {
	ward := f.Ward
	order := "OBR|1||L1|panel|||" + f.then
	// A dangerous result comes before the admission, so its alert has no stay, and quotes the number.
	f.send("AA", "ORU^R01", erasedPID(erasedMRN), order, obx("2823-3^^LN", "7.4", "mmol/L", "F"))
	require.Equal(f.T, http.StatusCreated, admitAlias(ward).Status)
	first := f.stay(erasedAlias, clinical.Active)
	for _, name := range []string{formerName, erasedName} {
		wardtest.Call[api.Patient](ward, auth.Nurse, "PATCH /patients/"+first.Patient.ID.String(), api.PatientChange{Name: "Synthetic " + name})
	}
	first.Record(wardtest.Pulse(70))
	first.Discharge()
	f.send("AA", "ADT^A01", erasedPID(erasedMRN), pv1("4B^^12", "V1"))
	bed = f.stay(erasedMRN, clinical.Active)
	f.send("AA", "ADT^A40", erasedPID(erasedMRN), "MRG|"+erasedAlias+"^^^HOSP^MR")
	f.send("AA", "ORU^R01", erasedPID(erasedAlias), "OBR|1||L2|panel|||"+f.then, obx("LOCAL^Not mapped^L", "12", "U/L", "F"))
	f.exchange(f.compose("ORU^R01", erasedPID(erasedMRN), "PID|2||"))
	f.send("AA", "ORU^R01",
		erasedPID(erasedMRN), "OBR|1||L3|panel|||"+f.then, obx("2951-2^^LN", "140", "mmol/L", "F"),
		pid("KEPT-1"), "OBR|1||L4|panel|||"+f.then, obx("2951-2^^LN", "141", "mmol/L", "F"))
	posted := ward.Send(auth.Nurse, "POST /fhir/Observation", fmt.Sprintf(`{"resourceType": "Observation", "status": "final",
		"identifier": [{"system": "urn:synthetic", "value": "%s-1"}], "subject": {"reference": "Patient/%s", "display": %q},
		"code": {"coding": [{"system": "http://loinc.org", "code": "9279-1"}]}, "effectiveDateTime": %q, "valueQuantity": {"value": 14, "code": "/min"}}`,
		erasedMRN, bed.Patient.ID, erasedName, bed.AdmittedAt.Format(time.RFC3339)))
	require.Equal(f.T, 2, posted.Status/100, posted.Body)
	// A subscriber takes nothing, so messages about the patient stay queued.
	subscriber := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) { w.WriteHeader(http.StatusServiceUnavailable) }))
	f.T.Cleanup(subscriber.Close)
	subscribe(ward, auth.Integration, subscription("Flag?patient="+bed.Patient.ID.String(), withPayload(subscriber.URL)))
	bed.Record(wardtest.FullSet(wardtest.Pulse(150), wardtest.Reading(clinical.GCSTotal, 15))...)
	wardtest.Call[events.Alert](ward, auth.Nurse, "POST "+bed.Path+"/concerns", api.Reason{Reason: "Mr " + erasedName + " looks grey"})
	wardtest.Call[care.Bundle](ward, auth.Physician, "POST "+bed.Path+"/sepsis-bundles", struct{}{})
	bed.AwaitScoring()
	testenv.Eventually(f.T, func() error {
		sent := ward.Count("SELECT least((SELECT count(*) FROM pages WHERE encounter_id IS NOT NULL), (SELECT count(*) FROM outbound_messages))")
		return testenv.Unless(sent > 0, "no page or no message has been made")
	})
	return bed, []string{bed.ID.String(), bed.Patient.ID.String(), first.ID.String(), first.Patient.ID.String()}
}

// park makes cases of a record under the stay's key that no group can read, and of one that only names the patient.
func park(ward *wardtest.Ward, bed *wardtest.Bed) {
	kafka, err := ward.Kafka.Client()
	require.NoError(ward.T, err)
	defer kafka.Close()
	topic := ward.Kafka.TopicName(events.CareBundleChanged)
	require.NoError(ward.T, kafka.ProduceSync(ward.T.Context(),
		&kgo.Record{Topic: topic, Key: []byte(bed.ID.String()), Value: []byte("not JSON, about " + erasedMRN)},
	).FirstErr())
	_, err = ward.DB.Exec(ward.T.Context(), `
		INSERT INTO cases (id, consumer_group, topic, record_partition, record_offset, record_time, value, headers, cause_code, cause, status, attempts, parked_at, closed_at)
		VALUES (gen_random_uuid(), 'es-indexer', 'observation.recorded', 0, 0, now(), $1, '{}', 'malformed', '', 'discarded', 1, now(), now())`,
		[]byte(strings.ToUpper(erasedName)+", Synthetic"))
	require.NoError(ward.T, err)
}

func TestLongAnErasedPatientIsInNoStoreAndNothingBringsThemBack(t *testing.T) {
	testenv.Long(t)
	t.Parallel()
	f := openFeed(t, wardtest.WithReports(), wardtest.WithSearch(testenv.Search(t)), wardtest.With(wardtest.Settings{"LAKE_FLUSH_AFTER": "200ms", "KAFKA_PARTITIONS": "1"}))
	ward := f.Ward
	ward.IgnorePages(func(pager.Page) bool { return true })
	reportOnErased(ward)
	f.send("AA", "ADT^A01", pid("KEPT-1"), pv1("4B^^13", "V9"))
	kept := f.stay("KEPT-1", clinical.Active)
	// This patient's number starts with the other's.
	f.send("AA", "ADT^A01", "PID|1||"+erasedAlias+"0^^^HOSP^MR||Neighbour^Synthetic||19600101", pv1("4B^^14", "V8"))
	bed, ids := leaveTraces(f)
	words := []string{erasedMRN, erasedAlias + "^", erasedAlias + ",", erasedName, strings.ToUpper(erasedName), formerName, erasedReported.ID()}

	erase := func(role auth.Role, patient, confirm, reason string) wardtest.Response {
		return ward.Send(role, "POST /api/v1/patients/"+patient+"/erase", fmt.Sprintf(`{"confirm": %q, "reason": %q}`, confirm, reason))
	}
	patient := bed.Patient.ID.String()
	assert.Contains(t, erase(auth.Admin, patient, erasedMRN, "court order").Body, "still in hospital")
	park(ward, bed)
	bed.Discharge()
	assert.Equal(t, http.StatusForbidden, erase(auth.Physician, patient, erasedMRN, "court order").Status)
	assert.Contains(t, erase(auth.Admin, patient, "KEPT-1", "court order").Body, "not the MRN")
	assert.Contains(t, erase(auth.Admin, patient, erasedMRN, "asked by "+erasedName+", synthetic").Body, "leave out the patient's name")
	assert.Contains(t, erase(auth.Admin, patient, erasedMRN, "Mr "+erasedName+"'s request").Body, "leave out the patient's name")
	assert.Contains(t, erase(auth.Admin, patient, erasedMRN, "born "+formerName).Body, "leave out the patient's name")
	assert.Contains(t, erase(auth.Admin, ids[3], erasedAlias, "court order").Body, "was merged into patient "+patient)
	assert.Equal(t, http.StatusNotFound, erase(auth.Admin, uuid.NewString(), erasedMRN, "court order").Status)

	everywhere := []string{
		"patients", "reading_sets", "scores", "score_changes", "alerts", "pages", "sepsis_bundles", "discharge_summaries", "inbound_messages", "held_results",
		"fhir_identifiers", "outbound_messages", "receivers", "cases", "idempotency_keys", "audit_entries", "report_entries", "report_resources", "acquisition_log", "search",
		"SUMMARY_BUCKET", "REPORT_BUCKET", "SUBMISSION_BUCKET", "tables/kind=observations", "tables/kind=scores", "tables/kind=alerts",
		"tables/kind=pages", "tables/kind=bundles", "tables/kind=encounters",
	}
	testenv.Eventually(t, func() error {
		for _, alert := range column[string](ward, "SELECT id::text FROM alerts WHERE ended_at IS NULL AND episode_id IS NOT NULL") {
			ward.Send(auth.Physician, "POST /api/v1/alerts/"+alert+"/resolve", `{"reason": "rang Mr `+erasedName+` at home"}`)
		}
		unsettled := column[string](ward, fmt.Sprintf(`SELECT 'an episode for ' || audience FROM episodes WHERE closed_at IS NULL
			UNION SELECT 'a page' FROM pages WHERE status = 'pending' UNION SELECT 'a report that is ' || status FROM reports WHERE status <> 'submitted'
			UNION SELECT 'the summary' WHERE NOT EXISTS (SELECT FROM discharge_summaries WHERE encounter_id = '%s')`, bed.ID))
		return testenv.Unless(len(unsettled) == 0, "the hospital is still busy with %v", unsettled)
	})
	testenv.Eventually(t, func() error {
		ward.Run("lake", "compact")
		found := readStores(ward).with(slices.Concat(ids, words)...)
		missing := slices.DeleteFunc(slices.Clone(everywhere), func(store string) bool { return slices.Contains(found, store) })
		return testenv.Unless(len(missing) == 0, "the patient has yet to reach %v", missing)
	})
	readings := column[string](ward, fmt.Sprintf("SELECT id::text FROM observations WHERE encounter_id = '%s'", bed.ID))
	gone := column[string](ward, `SELECT id::text FROM pages WHERE recipient <> 'operator' UNION SELECT id::text FROM episodes WHERE audience <> 'operator'
		UNION SELECT id::text FROM sepsis_bundles`)

	opened := wardtest.Call[api.EmergencyAccess](ward, auth.Nurse, "POST "+bed.Path+"/emergency-access", api.Reason{Reason: erasedName + " collapsed"})
	require.Contains(t, erase(auth.Admin, patient, erasedMRN, "court order").Body, "emergency access "+opened.ID.String())
	wardtest.Call[api.EmergencyAccess](ward, auth.Admin, "POST /emergency-access/"+opened.ID.String()+"/review", api.EmergencyReview{Note: erasedName + " did"})

	assert.Contains(t, ward.Run("erase", patient, "--confirm", erasedMRN, "--reason", "court order 12", "--no-wait"), "The record is deleted")
	assert.Equal(t, http.StatusNotFound, ward.Send(auth.Nurse, "GET /api/v1"+bed.Path, "").Status)
	id := flow.ErasureID(wardtest.All[erasure.Erasure](ward, "/erasures")[0].ID)
	temporal := ward.Temporal()
	testenv.Eventually(t, func() error {
		var now string
		answer, err := temporal.QueryWorkflow(t.Context(), id, "", flow.StatusQuery)
		if err == nil {
			err = answer.Get(&now)
		}
		problems := column[string](ward, "SELECT problem FROM erasures")
		return testenv.Unless(strings.HasPrefix(now, "Wait"), "the erasure is at %q (%v, %v)", now, problems, err)
	})

	// The workflow is lost while it waits. The reconciler starts another, which finds that the time has passed.
	_, err := ward.DB.Exec(t.Context(), "UPDATE erasures SET recheck_at = now()")
	require.NoError(t, err)
	require.NoError(t, temporal.TerminateWorkflow(t.Context(), id, "", "lost"))
	testenv.Eventually(t, func() error {
		return testenv.Unless(wardtest.All[erasure.Erasure](ward, "/erasures")[0].FinishedAt != nil, "the erasure has not finished")
	})
	assert.Contains(t, ward.Run("erase", patient, "--confirm", erasedMRN, "--reason", "court order 12"), "was erased at")
	require.NoError(t, temporal.GetWorkflow(t.Context(), id, "").Get(t.Context(), nil))
	flowtest.Record(t, temporal, id, "erasure", "erased")

	check := func(when string) {
		all := readStores(ward)
		assert.Empty(t, all.with(slices.Concat(words, gone)...), when)
		assert.Equal(t, []string{"idempotency_keys"}, all.with(readings...), "%s: a receipt has its readings' ids, and nothing else", when)
		assert.ElementsMatch(t, []string{"audit_entries", "erasures", "erased_ids"}, all.with(ids...), when)
		assert.Subset(t, all.with(kept.ID.String()), []string{"reading_sets", "search", "tables/kind=observations", "tables/kind=encounters"}, when)
		assert.Subset(t, all.with(keptReported.ID()), []string{"report_entries", "REPORT_BUCKET", "SUBMISSION_BUCKET"}, when)
		assert.Contains(t, all.with("Neighbour"), "inbound_messages", when)
	}
	check("after the erasure")
	assert.Equal(t, []string{"test admin patient.erase court order 12", "vigil patient.erased "},
		column[string](ward, "SELECT concat_ws(' ', actor, action, detail) FROM audit_entries WHERE action LIKE 'patient.erase%' ORDER BY id"))

	assert.Equal(t, http.StatusConflict, admitAlias(ward).Status, "a sender's retry")
	ward.Redeliver("es-indexer", "data-lake-writer", "notification-publisher", "workflow-waker", "late-results", "news2-scoring", "sofa-scoring")
	ward.RedeliverTopics(reporting.Topics, "report-lifecycle", "report-acquisition", "report-submission")
	ward.Run("lake", "compact")
	check("after a replay")
	ward.Run("lake", "rebuild")
	ward.Run("reindex")
	check("after the rebuilds")

	// An id in the reports that has no MRN comes to light afterwards.
	ward.Run("erase", patient, "--confirm", patient, "--reason", "more of Mr "+erasedName, "--report-patient", "synthetic/"+keptReported.ID())
	all := readStores(ward)
	assert.Empty(t, all.with(keptReported.ID(), erasedName))
	assert.Contains(t, all.with("Neighbour"), "patients")
}
