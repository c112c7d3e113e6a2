package care_test

import (
	"encoding/json"
	"fmt"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/vigil-health/vigil/internal/clinical"
	"github.com/vigil-health/vigil/internal/clinical/care"
	"github.com/vigil-health/vigil/internal/clinical/treatment"
	"github.com/vigil-health/vigil/internal/policy"
)

func openOwn(t *testing.T, elements, chart string) *patient {
	own, err := policy.Parse("bundles: {own: {elements: [" + elements + "]}}")
	require.NoError(t, err)
	return openOf(t, own.Bundles, "own", chart)
}

// stands describes one element as status:deadline, or as nothing if it is not there.
func (p *patient) stands(name care.ElementName) string {
	element := p.bundle.Elements.Named(name)
	if element.Name == "" {
		return ""
	}
	return fmt.Sprintf("%s:%s", element.Status, care.Span(element.DueAt.Sub(at("0s"))))
}

func TestAHospitalsOwnElements(t *testing.T) {
	const insulin = "{name: insulin, within: 30m}, "
	for _, test := range []struct{ name, elements, chart, records, want string }{
		{"the reading at time zero completes nothing", "{name: x, within: 2h, done_by: {reading: potassium}}", "potassium=7", "", "pending:2h"},
		{"the next one does", "{name: x, within: 2h, done_by: {reading: potassium}}", "potassium=7; 1h potassium=6", "", "done:2h"},
		{"a monitor's value does not", "{name: x, within: 2h, done_by: {reading: heart_rate}}", "1h monitor heart_rate=80", "", "pending:2h"},
		{"a code does", "{name: x, within: 2h, done_by: {reading: acvpu}}", "1h acvpu=A", "", "done:2h"},
		{"a refusal does not", "{name: x, within: 2h, done_by: {reading: acvpu}}", "1h acvpu=refused", "", "pending:2h"},
		{"the clock runs from the need", insulin + "{name: x, within: 1h, when: {reading: {potassium: 7 or more}}}", "20m potassium=7", "", "pending:1h20m"},
		{"a limit in another unit", insulin + "{name: x, within: 1h, when: {reading: {glucose: below 4 mmol/L}}}", "20m glucose=72", "", "pending:1h20m"},
		{"and not past it", insulin + "{name: x, within: 1h, when: {reading: {glucose: below 4 mmol/L}}}", "20m glucose=73", "", ""},
		{"a limit of codes", insulin + "{name: x, within: 1h, when: {reading: {acvpu: P or U}}}", "5m acvpu=V; 20m acvpu=P", "", "pending:1h20m"},
		{"yes or no", insulin + "{name: x, within: 1h, when: {reading: {on_oxygen: true}}}", "20m on_oxygen=true", "", "pending:1h20m"},
		{"after another element", insulin + "{name: x, within: 1h, when: {after: insulin}}", "", "insulin=10m", "pending:1h10m"},
		{"which is not done yet", insulin + "{name: x, within: 1h, when: {after: insulin}}", "", "", ""},
		{"or never will be", insulin + "{name: x, within: 1h, when: {after: insulin}}", "", "insulin=no", ""},
		{"or is done by a reading", "{name: k, within: 1h, done_by: {reading: potassium}}, {name: x, within: 1h, when: {after: k}}", "10m potassium=5", "", "pending:1h10m"},
	} {
		t.Run(test.name, func(t *testing.T) {
			assert.Equal(t, test.want, openOwn(t, test.elements, test.chart).did(test.records).review("0s").stands("x"))
		})
	}
}

func TestObservationsAfterAFallFollowTheirSchedule(t *testing.T) {
	p := open(t, "post-fall", "").did("injury_check=1m medical_examination=5m")
	rounds := func() care.Element { return p.bundle.Elements.Named("neuro_observations") }
	// keepUp charts each round as it falls due, and gives their times.
	keepUp := func(count int, chart string) string {
		var times []string
		for range count {
			due := care.Span(rounds().DueAt.Sub(at("0s"))).String()
			times = append(times, due)
			p.charted(due + " " + chart).review(due)
		}
		return strings.Join(times, " ")
	}
	assert.Equal(t, "30m 1h 1h30m 2h 3h 4h 5h 6h 8h", keepUp(9, "gcs_total=15"))
	assert.Equal(t, "10h 10h30m 11h", keepUp(3, "gcs_eye=4 gcs_verbal=4 gcs_motor=6"), "half-hourly while the GCS is below 15")
	assert.Equal(t, "11h30m 12h 12h30m 13h 13h30m 14h30m", keepUp(6, "gcs_total=15"), "and for 2 h once it is 15 again")
	keepUp(12, "gcs_total=15")
	assert.Equal(t, care.Compliant, p.bundle.Status)
	assert.Equal(t, care.Rounds{Done: 30, LastAt: at("35h30m")}, rounds().Rounds)
	assert.Zero(t, p.pages())

	assert.Equal(t, care.Compliant, p.charted("36h gcs_total=15").review("36h").bundle.Status)
	assert.Equal(t, "pending:37h30m", p.charted("37h gcs_total=13").review("37h").stands("neuro_observations"))
}

func TestStaffRecordRounds(t *testing.T) {
	p := openOwn(t, "{name: x, repeat: {every: 1h, for: 3h}}", "")
	assert.Equal(t, 1, p.review("1h").pages())
	assert.Equal(t, "pending:2h10m", p.did("x=70m x=70m").review("70m").stands("x"))
	assert.Equal(t, care.Rounds{Done: 1, Late: 1, LastAt: at("70m")}, p.bundle.Elements.Named("x").Rounds, "a record that is sent twice is one round")
	assert.Nil(t, p.subject.OpenEpisode())

	assert.Equal(t, care.Late, p.did("x=125m").review("125m").bundle.Status)
	require.NoError(t, p.bundle.Record(p.chart, "x", care.StaffRecord{Status: care.NotDone, Reason: "wrong patient"}))
	assert.Equal(t, "overdue:2h10m", p.review("3h").stands("x"))
	assert.Equal(t, care.Contraindicated, p.did("x=no").review("3h").bundle.Elements.Named("x").Status)
}

func TestChartingPastRoundsPagesNoOneAgain(t *testing.T) {
	p := open(t, "post-fall", "").did("injury_check=1m medical_examination=5m")
	require.Equal(t, 1, p.review("2h").pages())
	p.charted("25m gcs_total=15").review("121m")
	p.did("neuro_observations=50m").review("122m")
	p.charted("75m gcs_total=15").review("123m")
	assert.Equal(t, "overdue:1h45m", p.stands("neuro_observations"))
	assert.Equal(t, 1, p.pages())

	assert.Nil(t, p.charted("100m gcs_total=15").review("124m").subject.OpenEpisode())
	assert.NotNil(t, p.review("130m").subject.OpenEpisode(), "the next round that is missed pages")
}

func TestAFeedsDosesAreRounds(t *testing.T) {
	p := openOwn(t, "{name: x, within: 1h, repeat: {every: 8h, for: 24h}, done_by: {treatment: antibiotic}}", "")
	dose := treatment.Treatment{Kind: treatment.Antibiotic, Route: treatment.Intravenous, At: at("30m")}
	p.chart.Treatments = treatment.History{{Treatment: dose, Origin: treatment.Origin{ReceivedAt: at("31m")}}}
	p.bundle.TakeTreatments(p.chart)
	assert.Equal(t, "pending:8h30m", p.review("1h").stands("x"))
}

func TestOnlyThePressingElementsOfTheKidneyBundlePage(t *testing.T) {
	p := open(t, "aki", "").did("clinical_review=1h medication_review=1h")
	overdue := func() clinical.Explanation { return p.subject.Current("aki_bundle_overdue", false).Explanation }
	assert.Equal(t, 1, p.review("24h").pages())
	assert.Equal(t, "Acute kidney injury bundle overdue: urine dipstick, repeat creatinine, decision on ultrasound and renal referral", overdue().Summary)
	assert.Nil(t, p.charted("25h creatinine=2").review("25h").subject.OpenEpisode())
	assert.Equal(t, "Acute kidney injury bundle overdue: urine dipstick, decision on ultrasound and renal referral", overdue().Summary)
	assert.Equal(t, 1, p.review("26h").pages())
}

func TestSepsisSix(t *testing.T) {
	p := open(t, "sepsis-six", "10m lactate=3 urine_output=40").did("oxygen=1m blood_cultures=5m antibiotics=20m")
	drip := treatment.Treatment{Kind: treatment.Crystalloid, Route: treatment.Intravenous, At: at("5m"), Volume: treatment.Volume{Amount: 500}, IsMaintenance: true}
	bolus := drip
	bolus.IsMaintenance = false
	for _, step := range []struct {
		given treatment.Treatment
		want  care.Status
	}{{drip, care.Open}, {bolus, care.Compliant}} {
		p.chart.Treatments = append(p.chart.Treatments, treatment.Given{Treatment: step.given, Origin: treatment.Origin{ReceivedAt: at("6m")}})
		p.bundle.TakeTreatments(p.chart)
		assert.Equal(t, step.want, p.review("30m").bundle.Status)
	}
}

func TestADefinitionIsStoredWhole(t *testing.T) {
	for name, definition := range hospital.Bundles {
		stored, err := json.Marshal(definition)
		require.NoError(t, err)
		var read care.Definition
		require.NoError(t, json.Unmarshal(stored, &read))
		p := open(t, name, "-1h lactate=4; systolic_bp=85 gcs_total=14; 10m systolic_bp=85")
		want := p.bundle.Elements
		p.bundle.Define(&read)
		assert.Equal(t, want, p.review("0s").bundle.Elements, name)
		again, err := json.Marshal(read)
		require.NoError(t, err)
		assert.JSONEq(t, string(stored), string(again))
	}
}

func TestChangesSayWhatHappened(t *testing.T) {
	p := open(t, "hour-1", "")
	changes := func(change func()) string {
		before := p.bundle
		change()
		return fmt.Sprint(p.bundle.ChangesSince(&before))
	}
	assert.Equal(t, "[{lactate done} {repeat_lactate called_for}]", changes(func() { p.charted("5m lactate=3").review("5m") }))
	assert.Equal(t, "[{blood_cultures overdue} {antibiotics overdue}]", changes(func() { p.review("1h") }))
	assert.Equal(t, "[{ ruled_out}]", changes(func() { require.NoError(t, p.bundle.RuleOut("a physician", "a bleed", at("2h"))) }))
}
