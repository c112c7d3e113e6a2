package ase_test

import (
	"cmp"
	"encoding/json"
	"fmt"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/vigil-health/vigil/internal/reporting/ase"
	"github.com/vigil-health/vigil/internal/reporting/measure"
)

var newYork, _ = time.LoadLocation("America/New_York")

// at is late in the evening of a hospital day, which is the next day in UTC. The clocks go forward on day 3.
func at(day int) string {
	return time.Date(2025, time.March, 6+day, 23, 30, 0, 0, newYork).UTC().Format(time.RFC3339)
}

var codes = map[string]string{"creatinine": "2160-0", "egfr": "33914-3", "bilirubin": "1975-2", "platelets": "777-3", "lactate": "2524-7", "culture": "600-7"}

// judge reads a stay such as "culture 4; IV ceftriaxone 4-8; lactate 3 2.0 mmol/L; end 7 exp".
func judge(t *testing.T, settings ase.Settings, chart string) measure.Stay {
	t.Helper()
	var resources []json.RawMessage
	add := func(kind, members string, args ...any) {
		resources = append(resources, fmt.Appendf(nil, `{"resourceType": %q, "id": "%d", %s}`, kind, len(resources), fmt.Sprintf(members, args...)))
	}
	end := at(20)
	disposition := "home"
	born := "1960-01-01"
	class := "IMP"
	for fact := range strings.SplitSeq(chart, ";") {
		w := append(strings.Fields(fact), "", "", "")
		switch first, through := days(w[1]); w[0] {
		case "end":
			end = at(first)
			disposition = w[2]
		case "born":
			born = w[1]
		case "class":
			class = w[1]
		case "esrd":
			add("Condition", `"code": {"coding": [{"code": "N18.6"}]}`)
		case "ventilated", "comfort":
			add("Procedure", `"code": {"coding": [{"code": %q}]}, "performedPeriod": {"start": %q, "end": %q}`, strings.Replace(w[0], "ventilated", "5A1945Z", 1), at(first), at(through))
		case "IV", "IM", "PO", "TOP", "infusion":
			for span := range strings.SplitSeq(w[2], ",") {
				first, through = days(span)
				for day := first; day <= through; day++ {
					rate := ""
					if w[0] == "infusion" {
						rate = `"rateQuantity": {"value": 1},`
					}
					add("MedicationAdministration", `"status": %q, "medicationCodeableConcept": {"text": %q}, "effectiveDateTime": %q, "dosage": {%s "route": {"coding": [{"code": %q}]}}`,
						w[3], w[1], at(day), rate, strings.Replace(w[0], "infusion", "IV", 1))
				}
			}
		default:
			value := strings.TrimLeft(w[2], "<>")
			add("Observation", `"code": {"coding": [{"system": "http://loinc.org", "code": %q}]}, "effectiveDateTime": %q, "valueQuantity": {"value": %s, "comparator": %q, "code": %q}`,
				codes[w[0]], at(first), cmp.Or(value, "0"), strings.TrimSuffix(w[2], value), w[3])
		}
	}
	add("Patient", `"birthDate": %q`, born)
	add("Encounter", `"class": {"code": %q}, "period": {"start": %q, "end": %q}, "hospitalization": {"dischargeDisposition": {"coding": [{"code": %q}]}}`, class, at(1), end, disposition)
	march := measure.Period{Start: time.Date(2025, time.March, 1, 0, 0, 0, 0, newYork), End: time.Date(2025, time.March, 31, 23, 59, 59, 0, newYork), Zone: newYork}
	judgements, err := settings.Judge(resources, march)
	require.NoError(t, err)
	require.Len(t, judgements, 1)
	return judgements[0]
}

func days(text string) (first, through int) {
	from, until, isSpan := strings.Cut(text, "..")
	first, _ = strconv.Atoi(from)
	through, _ = strconv.Atoi(until)
	if !isSpan {
		through = first
	}
	return first, through
}

func check(t *testing.T, prefix string, wants map[string]string) {
	t.Helper()
	for chart, want := range wants {
		assert.Contains(t, judge(t, ase.Settings{}, prefix+chart).Why, want, chart)
	}
}

func TestTheToolkitsCases(t *testing.T) {
	check(t, "", map[string]string{
		/* a */ "culture 4; IV ceftriaxone 4..8; lactate 3 3 mmol/L": "hospital-onset on day 3",
		/* b */ "culture 4; IV ceftriaxone 4..8; lactate 2 3 mmol/L": "community-onset on day 2",
		/* c */ "culture 4; IV piperacillin/tazobactam 1..5; IV vancomycin 4..8": "5 qualifying antimicrobial days from day 4",
		/* d */ "culture 1; IV levofloxacin 1,3,5": "5 qualifying antimicrobial days from day 1",
		/* e */ "culture 5; IV ceftriaxone 5..6; lactate 5 3 mmol/L; end 7 exp": "hospital-onset on day 5",
		/* f */ "culture 1; PO levofloxacin 1..7; lactate 1 3 mmol/L": "no new intravenous",
		/* g */ "culture 1; IV ceftriaxone 1,2,5,6; lactate 1 3 mmol/L": "only 2 of the 4",
		/* h */ "culture 1; IV ceftriaxone 1..3; lactate 1 3 mmol/L; end 3 home": "only 3 of the 4",
	})
}

func TestAntimicrobialDaysAtTheirEdges(t *testing.T) {
	check(t, "culture 6; lactate 6 3 mmol/L; ", map[string]string{
		"IV cefepime 3..9": "no new antimicrobial", "IV cefepime 4..7": "from day 4", "IM ceftriaxone 8..11": "from day 8", "IV cefepime 9..12": "no new antimicrobial",
		"IV cefepime 3,5..9": "no new antimicrobial", "IV cefepime 2,5..8": "from day 5",
		"IV cefepime 8..9; PO cephalexin 10..11": "4 qualifying", "IV cefepime 6..7; PO cephalexin 9..12": "but",
		"IV cefepime 6..7; PO doxycycline 1..12":     "only 2",
		"PO levofloxacin 2..5; IV levofloxacin 6..9": "no new antimicrobial", "PO vancomycin 2..5; IV vancomycin 6..9": "from day 6",
		"PO levofloxacin 6..8; IV levofloxacin 9..10": "no new intravenous", "IV cefepime 4; IV meropenem 7..10": "from day 7",
		"IV cefepime 6..9 not-done": "no new", "TOP gentamicin 6..9": "no new", "IV amoxicillin 6..9": "no new", "IV paracetamol 6..9": "no new",
		"IV cefepime 6; end 7 hosp": "onset", "IV cefepime 6; end 8 hosp": "only 1", "IV cefepime 6..8; end 9 other-hcf": "onset", "IV cefepime 6..8; end 10 exp": "only 3",
	})
	own := ase.Settings{Codes: map[ase.CodeSet][]string{"comfort_care": {"comfort"}}}
	assert.Equal(t, measure.Hospital, judge(t, own, "culture 6; lactate 6 3 mmol/L; IV cefepime 6..7; comfort 8").Onset)
}

func TestOrganDysfunctionAtItsEdges(t *testing.T) {
	const none = "no organ dysfunction"
	check(t, "culture 6; IV cefepime 6..9; ", map[string]string{
		"lactate 6 2.0 mmol/L": "[lactate]", "lactate 6 1.99 mmol/L": none, "lactate 6 18 mg/dL": "[lactate]", "lactate 6 <2 mmol/L": none, "lactate 6 9 furlongs": none,
		"lactate 6 2.0 mEq/L": "[lactate]", "creatinine 5 7 mg/L; creatinine 7 14 mg/L": "[kidney]", "creatinine 5 7 mg/L; creatinine 7 1.39 mg/dL": none,
		"lactate 3 3 mmol/L": none, "lactate 4 3 mmol/L": "onset on day 4", "lactate 8 3 mmol/L": "onset on day 6", "lactate 9 3 mmol/L": none,
		"creatinine 5 0.7 mg/dL; creatinine 7 1.4 mg/dL": "[kidney]", "creatinine 5 0.7 mg/dL; creatinine 7 1.39 mg/dL": none,
		"creatinine 5 200 umol/L; creatinine 7 100 umol/L": "[kidney] from day 5", "creatinine 5 88.4 umol/L; creatinine 7 2 mg/dL": "[kidney]",
		"creatinine 5 0.7 mg/dL; creatinine 7 3 mg/dL; esrd": none, "creatinine 1 0.7 mg/dL; creatinine 7 3 mg/dL": none,
		"egfr 5 90; egfr 7 31": none, "egfr 5 >60; egfr 7 30": "[kidney]",
		"bilirubin 5 1.0 mg/dL; bilirubin 7 2.0 mg/dL": "[liver]", "bilirubin 5 0.5 mg/dL; bilirubin 7 1.9 mg/dL": none, "bilirubin 5 1.1 mg/dL; bilirubin 7 2.1 mg/dL": none,
		"platelets 5 198 10*9/L; platelets 7 99 10*3/uL": "[platelets]", "platelets 5 300 10*9/L; platelets 7 100 10*9/L": none,
		"platelets 5 197 10*9/L; platelets 7 99 10*9/L": none, "platelets 5 100 10*9/L; platelets 7 50 10*9/L": "[platelets]", "platelets 5 99 10*9/L; platelets 7 20 10*9/L": none,
		"infusion norepinephrine 4..6": "[vasopressor]", "infusion norepinephrine 3..6": none, "infusion norepinephrine 3..6; infusion vasopressin 5": "[vasopressor] from day 5",
		"IV phenylephrine 6": none, "ventilated 8..12": "[ventilation]", "ventilated 1..3; ventilated 4..6": none, "ventilated 1..3; ventilated 5..6": "[ventilation] from day 5",
	})
	assert.Contains(t, judge(t, ase.Settings{WithoutLactate: true}, "culture 6; IV cefepime 6..9; lactate 6 9 mmol/L").Why, none)
}

func TestOnsetAndPopulation(t *testing.T) {
	const septic = "culture 1; IV cefepime 1..4; lactate 1 3 mmol/L; "
	check(t, "", map[string]string{
		"culture 1; IV cefepime 1..4; creatinine 1 2 mg/dL; creatinine 15 1 mg/dL": "community-onset on day 1",
		"culture -1; IV cefepime -1..2; lactate 0 3 mmol/L":                        "community-onset on day -1",
		"culture -2; IV cefepime -1..2; lactate 0 3 mmol/L":                        "No blood culture",
		septic + "culture 12; IV meropenem 12..16; lactate 12 3 mmol/L":            "community-onset on day 1",
		"culture 1; culture 12; IV meropenem 12..16; lactate 12 3 mmol/L":          "hospital-onset on day 12",
		septic + "born 2007-03-07":                                                 "onset", septic + "born 2007-03-08": "under 18", septic + "class EMER": "no inpatient",
		septic + "end 25 home": "community-onset", septic + "end 26 home": "had not ended",
	})
	died := judge(t, ase.Settings{}, septic+"end 9 hosp")
	assert.True(t, died.Died)
	assert.Contains(t, died.Details, measure.Extension{URL: "onset-date", ValueDate: "2025-03-07"})
	assert.Len(t, died.Cited, 6)
}
