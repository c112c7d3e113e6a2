package scenarios_test

import (
	"encoding/json"
	"fmt"
	"net/http"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/google/uuid"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/vigil-health/vigil/cmd/vigil/internal/retention"
	"github.com/vigil-health/vigil/cmd/vigil/internal/retention/retentiontest"
	"github.com/vigil-health/vigil/internal/clinical"
	"github.com/vigil-health/vigil/internal/clinical/care"
	"github.com/vigil-health/vigil/internal/events"
	"github.com/vigil-health/vigil/internal/paging/pager"
	"github.com/vigil-health/vigil/internal/platform/auth"
	"github.com/vigil-health/vigil/internal/projection/search"
	"github.com/vigil-health/vigil/internal/testkit/testenv"
	"github.com/vigil-health/vigil/internal/testkit/wardtest"
	"github.com/vigil-health/vigil/internal/web/api"
)

// tablesThatMention reads every row of the database as text.
func tablesThatMention(ward *wardtest.Ward, texts ...string) (found []string) {
	var tables []string
	query := "SELECT array_agg(relname::text) FROM pg_class WHERE relnamespace = 'public'::regnamespace AND relkind IN ('r', 'p') AND NOT relispartition"
	require.NoError(ward.T, ward.DB.QueryRow(ward.T.Context(), query).Scan(&tables))
	for _, table := range tables {
		if ward.Count(fmt.Sprintf("SELECT count(*) FROM %s whole WHERE whole::text ~ '%s'", table, strings.Join(texts, "|"))) > 0 {
			found = append(found, table)
		}
	}
	return found
}

func signSummary(ward *wardtest.Ward, bed *wardtest.Bed) {
	testenv.Eventually(ward.T, func() error {
		answer := ward.Send(auth.Physician, "POST /api/v1"+bed.Path+"/discharge-summary/sign", `{"version": 1}`)
		return testenv.Unless(answer.Status == http.StatusOK, "%s", answer.Body)
	})
}

func TestAnExpiredStayLeavesNoTrace(t *testing.T) {
	t.Parallel()
	const year = 365 * 24 * time.Hour
	f := openFeed(t, wardtest.WithObjectStore(), wardtest.WithSearch(testenv.Search(t)), wardtest.With(wardtest.Settings{"SUMMARY_REMINDER": "1s"}))
	ward := f.Ward
	ward.IgnorePages(func(pager.Page) bool { return true })
	f.send("AA", "ADT^A01", pid("EXPIRING"), pv1("4B^^12", "V1"))
	bed := f.stay("EXPIRING", clinical.Active)
	f.result("EXPIRING", "L1", obx("2823-3^^LN", "4.1", "mmol/L", "F"), obx("8867-4^^LN", "80", "/min", "R"))
	f.result("EXPIRING", "L1", obx("2823-3^^LN", "4.2", "mmol/L", "C"))
	for _, status := range []string{"preliminary", "final"} {
		posted := ward.Send(auth.Nurse, "POST /fhir/Observation", fmt.Sprintf(`{"resourceType": "Observation", "status": %q,
			"identifier": [{"system": "urn:synthetic", "value": "EXPIRING-1"}], "subject": {"identifier": {"value": "EXPIRING"}},
			"code": {"coding": [{"system": "http://loinc.org", "code": "9279-1"}]}, "effectiveDateTime": %q, "valueQuantity": {"value": 14, "code": "/min"}}`,
			status, bed.AdmittedAt.Format(time.RFC3339)))
		require.Equal(t, 2, posted.Status/100, posted.Body)
	}
	charted := bed.Record(wardtest.FullSet(wardtest.Pulse(150), wardtest.Reading(clinical.GCSTotal, 15))...).Items[0].ID
	testenv.Eventually(t, func() error { return testenv.Unless(len(ward.Pages()) > 0, "nobody has been paged") })
	bed.Acknowledge()
	wardtest.Call[care.Bundle](ward, auth.Physician, "POST "+bed.Path+"/sepsis-bundles", struct{}{})
	bed.Discharge()
	reminder := awaitOperatorAlert(ward, clinical.RuleSummaryUnsigned, "open")
	signSummary(ward, bed)
	awaitOperatorAlert(ward, clinical.RuleSummaryUnsigned, "resolved")

	// Another patient's stay expires too, but they are back in hospital.
	earlier := ward.Admit("4B-13")
	for pulse := 60; pulse < 70; pulse++ {
		earlier.Record(wardtest.Pulse(pulse))
	}
	earlier.Discharge()
	signSummary(ward, earlier)
	present := ward.Admit("4B-14", func(admission *api.Admission) { admission.Patient.MRN = earlier.Patient.MRN })

	traces := []string{"EXPIRING", bed.ID.String(), bed.Patient.ID.String(), earlier.ID.String(), reminder.ID.String()}
	for _, reading := range wardtest.All[api.Reading](ward, bed.Path+"/observations?history=true") {
		traces = append(traces, reading.ID.String())
	}
	for _, page := range ward.Pages() {
		traces = append(traces, page.ID.String(), page.EpisodeID.String())
	}
	require.Subset(t, tablesThatMention(ward, traces...), []string{
		"reading_sets", "scores", "alert_history", "calls", "page_deliveries", "sepsis_bundles", "completed_rounds",
		"discharge_summaries", "summary_reminders", "result_sets", "result_versions", "fhir_results", "fhir_identifiers", "chart_revisions",
	})
	awaitSearch := func(isRight func([]search.Document) bool) {
		t.Helper()
		testenv.Eventually(t, func() error {
			var found api.SearchResults
			answer := ward.Send(auth.Nurse, "GET /api/v1/search?limit=1000", "")
			err := json.Unmarshal([]byte(answer.Body), &found)
			return testenv.Unless(err == nil && isRight(found.Items), "search has %s", answer.Body)
		})
	}
	has := func(id uuid.UUID) func([]search.Document) bool {
		return func(found []search.Document) bool {
			return slices.ContainsFunc(found, func(document search.Document) bool { return document.ID == id })
		}
	}
	awaitSearch(has(reminder.ID))
	awaitSearch(has(charted))
	groups := []string{"es-indexer", "notification-publisher", "workflow-waker", "late-results", "news2-scoring", "sofa-scoring"}
	ward.Redeliver(groups...)

	periods := retention.Periods{Clinical: year, Messages: time.Hour, IdempotencyKeys: time.Hour, ReportResources: year}
	testenv.Eventually(t, func() error {
		_, err := retentiontest.Run(periods, ward.DB, time.Now().Add(2*year))
		require.NoError(t, err)
		return testenv.Unless(ward.Count("SELECT count(*) FROM encounters") == 1, "a stay has yet to finish")
	})
	assert.ElementsMatch(t, []string{"audit_entries", "expired_stays"}, tablesThatMention(ward, traces...))
	for _, path := range []string{"/api/v1" + bed.Path, "/api/v1/patients/" + bed.Patient.ID.String(), "/fhir/Observation/" + charted.String()} {
		assert.Equal(t, http.StatusNotFound, ward.Send(auth.Nurse, "GET "+path, "").Status, path)
	}
	assert.Contains(t, ward.Send(auth.Operator, "GET /api/v1/audit?patient_id="+bed.Patient.ID.String(), "").Body, "encounter.expire")

	// A process looks for removed stays as it starts.
	ward.Vigil.Stop()
	ward.Serve(nil)
	onlyPresentStay := func(ward string) func([]search.Document) bool {
		return func(found []search.Document) bool {
			return len(found) == 1 && found[0].EncounterID == present.ID && found[0].Ward == ward
		}
	}
	awaitSearch(onlyPresentStay("4B"))

	pages := len(ward.Pages())
	ward.Redeliver(groups...)
	assert.Empty(t, wardtest.All[events.Header](ward, "/dead-letters"))
	assert.Len(t, ward.Pages(), pages)
	// The patient's document must go on changing, though its version counted the changes of the stay that has gone.
	wardtest.Call[api.Encounter](ward, auth.Nurse, "POST "+present.Path+"/transfer", api.Location{Ward: "ICU", Bed: "1"})
	awaitSearch(onlyPresentStay("ICU"))
	assert.ElementsMatch(t, []string{"audit_entries", "expired_stays"}, tablesThatMention(ward, traces...))
}
