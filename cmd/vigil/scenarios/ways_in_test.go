package scenarios_test

import (
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/vigil-health/vigil/internal/clinical"
	"github.com/vigil-health/vigil/internal/events"
	"github.com/vigil-health/vigil/internal/format/fhir"
	"github.com/vigil-health/vigil/internal/paging/pager"
	"github.com/vigil-health/vigil/internal/platform/auth"
	"github.com/vigil-health/vigil/internal/testkit/oracle"
	"github.com/vigil-health/vigil/internal/testkit/oracle/oracletest"
	"github.com/vigil-health/vigil/internal/testkit/testenv"
	"github.com/vigil-health/vigil/internal/testkit/wardtest"
	"github.com/vigil-health/vigil/internal/web"
	"github.com/vigil-health/vigil/internal/web/api"
)

// wayIn sends one set of readings about the patient with a record number.
type wayIn func(f *feed, bed *wardtest.Bed, mrn string, set oracle.Set, at time.Time)

var waysIn = []struct {
	name string
	send wayIn
}{{"REST", sendByREST}, {"FHIR", sendByFHIR}, {"HL7", sendByHL7}, {"file", sendByFile}}

func sourceOf(set oracle.Set) clinical.Source {
	if set.Monitor {
		return clinical.Monitor
	}
	return clinical.Manual
}

func isNumber(value oracle.Value) bool {
	_, err := strconv.ParseFloat(value.Value, 64)
	return err == nil
}

func sendByREST(f *feed, bed *wardtest.Bed, _ string, set oracle.Set, at time.Time) {
	submission := api.Submission{Backfill: set.IsBackfill}
	for _, value := range set.Values {
		report := api.NewReading{Measure: value.Measure}
		report.Measurement = api.Measurement{Value: web.Scalar(value.Value), Unit: value.Unit, EffectiveAt: at, Source: sourceOf(set)}
		submission.Observations = append(submission.Observations, report)
	}
	wardtest.Call[api.Receipt](f.Ward, auth.Nurse, "POST "+bed.Path+"/observations", submission)
}

var absentReasons = map[string]string{"refused": "asked-declined", "not_measurable": "not-performed"}

func sendByFHIR(f *feed, _ *wardtest.Bed, mrn string, set oracle.Set, at time.Time) {
	var resources []string
	for _, value := range set.Values {
		given := fmt.Sprintf(`"valueCodeableConcept": {"coding": [{"system": "urn:vigil:answer", "code": %q}]}`, value.Value)
		if isNumber(value) {
			given = fmt.Sprintf(`"valueQuantity": {"value": %s, "code": %q}`, value.Value, value.Unit)
		}
		if reason, isAbsent := absentReasons[value.Value]; isAbsent {
			given = fmt.Sprintf(`"dataAbsentReason": {"coding": [{"system": "http://terminology.hl7.org/CodeSystem/data-absent-reason", "code": %q}]}`, reason)
		}
		resources = append(resources, fmt.Sprintf(`{"resourceType": "Observation", "status": "final", "subject": {"identifier": {"value": %q}},
			"meta": {"tag": [{"system": "urn:vigil:source", "code": %q}]}, "effectiveDateTime": %q,
			"code": {"coding": [{"system": "urn:vigil:measure", "code": %q}]}, %s}`, mrn, sourceOf(set), at.Format(time.RFC3339), value.Measure, given))
	}
	reply := fhirCall[fhir.Bundle](f.Ward, http.StatusOK, "POST ", fhirBundle("transaction", resources...))
	require.NotContains(f.T, statusesOf(reply), "202")
}

func sendByHL7(f *feed, _ *wardtest.Bed, mrn string, set oracle.Set, at time.Time) {
	status := "F"
	if set.Monitor {
		status = "R"
	}
	segments := []string{"PID|1||" + mrn, "OBR|1|||panel|||" + at.Format("20060102150405-0700")}
	for i, value := range set.Values {
		kind := "ST"
		if isNumber(value) {
			kind = "NM"
		}
		segments = append(segments, fmt.Sprintf("OBX|%d|%s|%s^^urn:vigil:measure||%s|%s|||||%s", i+1, kind, value.Measure, value.Value, value.Unit, status))
	}
	require.NotContains(f.T, f.send("AA", "ORU^R01", segments...), "ERR")
}

func sendByFile(f *feed, _ *wardtest.Bed, mrn string, set oracle.Set, at time.Time) {
	table := "mrn,time,measure,value,unit\n"
	for _, value := range set.Values {
		table += strings.Join([]string{mrn, at.Format(time.RFC3339), value.Measure, value.Value, value.Unit}, ",") + "\n"
	}
	dir := f.T.TempDir()
	readings := filepath.Join(dir, "readings.csv")
	profile := filepath.Join(dir, "profile.yaml")
	require.NoError(f.T, os.WriteFile(readings, []byte(table), 0o600))
	require.NoError(f.T, os.WriteFile(profile, []byte("source: "+sourceOf(set)), 0o600))
	wardtest.Run(f.T, []string{"VIGIL_URL=" + f.URL, "VIGIL_TOKEN=" + string(f.As(auth.Admin).Token)}, "import", "--live", "--profile", profile, readings)
}

// admitAged gives each patient a ward of their own, so that no ward's monitors seem to stop together.
func admitAged(f *feed, mrn string, months int, now time.Time) *wardtest.Bed {
	return f.Admit(mrn+"-1", func(admission *api.Admission) {
		admission.Patient.MRN = mrn
		admission.Patient.BirthDate = now.AddDate(0, -months, -1).Format(time.DateOnly)
		admission.AdmittedAt = now.Add(-oracle.StayLength)
	})
}

func setOf(text string) (set oracle.Set) {
	for pair := range strings.FieldsSeq(text) {
		measure, value, _ := strings.Cut(pair, "=")
		set.Values = append(set.Values, oracle.Value{Measure: measure, Value: value, Unit: string(clinical.Measure(measure).Definition().Unit)})
	}
	return set
}

func TestSickAdultsInfantsAndPregnantPatientsArePagedOnceByEveryWayIn(t *testing.T) {
	t.Parallel()
	f := openFeed(t)
	const calm = " acvpu=A on_oxygen=false"
	for _, patient := range []struct {
		score      clinical.ScoreName
		months     int
		sick, well string
		says       string
	}{
		{
			clinical.NEWS2, 800,
			"respiratory_rate=26 spo2=93 heart_rate=122 systolic_bp=92 temperature=39.2" + calm,
			"respiratory_rate=16 spo2=98 heart_rate=72 systolic_bp=124 temperature=36.8" + calm,
			"NEWS2: 11 at ",
		},
		{
			clinical.PEWS, 1,
			"respiratory_rate=42 spo2=98 heart_rate=55 systolic_bp=80 capillary_refill=4 respiratory_distress=mild temperature=36.8" + calm,
			"respiratory_rate=42 spo2=98 heart_rate=140 systolic_bp=80 diastolic_bp=45 capillary_refill=2 respiratory_distress=none temperature=36.8" + calm,
			"PEWS: 7 at ",
		},
		{
			clinical.Maternity, 360,
			"respiratory_rate=28 spo2=91 heart_rate=100 systolic_bp=100 diastolic_bp=60 temperature=39.4 acvpu=A on_oxygen=true",
			"respiratory_rate=18 spo2=98 heart_rate=95 systolic_bp=108 diastolic_bp=66 temperature=36.8" + calm,
			"Maternity score: 8 at ",
		},
	} {
		for _, way := range waysIn {
			now := time.Now().Truncate(time.Second)
			admit := func(state, set string) *wardtest.Bed {
				mrn := string(patient.score) + way.name + state
				bed := admitAged(f, mrn, patient.months, now)
				if patient.score == clinical.Maternity {
					bed.Order(api.Order{Pregnant: new(true), At: bed.AdmittedAt})
				}
				way.send(f, bed, mrn, setOf(set), now)
				return bed
			}
			sick := admit("sick", patient.sick)
			well := admit("well", patient.well)

			f.Pager("nurse in charge").Expect(sick)
			assert.Equal(t, 1, sick.PageRequests(), sick.Name)
			sick.Acknowledge()
			assert.Zero(t, well.PageRequests(), well.Name)
			assert.Equal(t, patient.score, well.Scores().Primary)

			// The first page can go before the score is stored. One after it must give the score.
			wardtest.Call[events.Alert](f.Ward, auth.Nurse, "POST "+sick.Path+"/concerns", api.Reason{Reason: "Looks unwell"})
			assert.Contains(t, f.Pager("nurse in charge").Expect(sick).Text, patient.says)
		}
	}
}

// Backfills and corrections are told by REST alone: each feed's own ways of telling them have their own tests.
func TestTheWholeSystemPagesForEveryPlainDangerAndNoWellPatient(t *testing.T) {
	t.Parallel()
	f := openFeed(t)
	f.IgnorePages(func(pager.Page) bool { return true })
	const firstSeed, stories = 1000, 80
	told := map[*wardtest.Bed]oracle.Story{}
	for seed := range uint64(stories) {
		story := oracle.New(firstSeed + seed)
		now := time.Now().Truncate(time.Second)
		way := waysIn[seed%uint64(len(waysIn))]
		mrn := fmt.Sprint(way.name, seed)
		bed := admitAged(f, mrn, story.AgeMonths, now)
		told[bed] = story
		for _, step := range story.Steps {
			switch {
			case step.Set != nil && step.Set.IsBackfill:
				sendByREST(f, bed, mrn, *step.Set, now.Add(-step.Set.Ago))
			case step.Set != nil:
				way.send(f, bed, mrn, *step.Set, now.Add(-step.Set.Ago))
			case step.Order != nil:
				bed.Order(api.Order(oracletest.Order(*step.Order, now)))
			default:
				correct(f.Ward, bed, step.Correction.Value, now.Add(-step.Correction.Ago))
			}
		}
	}
	for bed, story := range told {
		testenv.Eventually(t, func() error {
			isPaged := slices.ContainsFunc(f.Pages(), func(page pager.Page) bool { return page.EncounterID != nil && *page.EncounterID == bed.ID })
			return testenv.Unless(isPaged || !story.MustPage, "no page about %s, %s", bed.Name, story)
		})
	}
	for bed := range told {
		bed.AwaitScoring()
	}
	testenv.Eventually(t, func() error {
		return testenv.Unless(f.Count("SELECT count(*) FROM scorer_cursors WHERE recheck_due IS NOT NULL") == 0, "a monitor's value is still waiting")
	})
	for bed, story := range told {
		assert.Equal(t, story.MustPage, bed.PageRequests() > 0, "%s, %s", bed.Name, story)
	}
}

// correct amends a reading or, with no new value, withdraws it.
func correct(ward *wardtest.Ward, bed *wardtest.Bed, value oracle.Value, at time.Time) {
	readings := wardtest.All[api.Reading](ward, bed.Path+"/observations?measure="+value.Measure)
	found := slices.IndexFunc(readings, func(reading api.Reading) bool { return reading.EffectiveAt.Equal(at) })
	require.GreaterOrEqual(ward.T, found, 0, "%s has no %s at %s", bed.Name, value.Measure, at)
	path, reason := "POST /observations/"+readings[found].ID.String(), api.Reason{Reason: "mistyped"}
	if value.Value == "" {
		wardtest.Call[api.Reading](ward, auth.Nurse, path+"/withdraw", reason)
		return
	}
	wardtest.Call[api.Reading](ward, auth.Nurse, path+"/amend", api.Amendment{Measurement: api.Measurement{Value: web.Scalar(value.Value)}, Reason: reason})
}
