package rules_test

import (
	"encoding/csv"
	"os"
	"strconv"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/vigil-health/vigil/internal/clinical"
	"github.com/vigil-health/vigil/internal/clinical/rules"
	"github.com/vigil-health/vigil/internal/testkit/testenv"
)

// publishedCase is a row of test cases that other projects wrote. A blank cell is not supplied, or not asserted.
type publishedCase map[string]string

func publishedCases(t *testing.T, file string, count int) []publishedCase {
	source, err := os.Open(testenv.Data(t, "data", "scores", file))
	require.NoError(t, err)
	defer source.Close()
	rows, err := csv.NewReader(source).ReadAll()
	require.NoError(t, err)
	require.Len(t, rows, count+1)
	cases := make([]publishedCase, count)
	for i := range cases {
		cases[i] = publishedCase{}
		for column, name := range rows[0] {
			cases[i][name] = rows[i+1][column]
		}
	}
	return cases
}

func (c publishedCase) chart(measures map[string]string) (chart string) {
	for column, measure := range measures {
		if c[column] != "" {
			chart += " " + measure + "=" + c[column]
		}
	}
	return chart
}

func (c publishedCase) expect(t *testing.T, column, got string) {
	t.Helper()
	if c[column] != "" {
		assert.Equal(t, c[column], got, "case %s, %s", c["case"], column)
	}
}

func TestPublishedNEWS2Cases(t *testing.T) {
	for _, c := range publishedCases(t, "news2.csv", 94) {
		patient := adult
		if c["spo2_scale"] == "2" {
			patient = onScale2
		}
		result := score(t, primary, patient, c.chart(map[string]string{
			"resp_rate_per_min": "respiratory_rate", "spo2_pct": "spo2", "on_oxygen": "on_oxygen", "sbp_mmhg": "systolic_bp",
			"pulse_per_min": "heart_rate", "acvpu": "acvpu", "temp_c": "temperature",
		}))
		for column, part := range map[string]clinical.PartName{
			"exp_resp": "respiratory_rate", "exp_spo2": "spo2", "exp_oxygen": "on_oxygen", "exp_sbp": "systolic_bp",
			"exp_pulse": "heart_rate", "exp_acvpu": "acvpu", "exp_temp": "temperature",
		} {
			c.expect(t, column, strconv.Itoa(points(result, part)))
		}
		c.expect(t, "exp_total", strconv.Itoa(*result.Total))
		c.expect(t, "exp_risk", string(result.Risk))
	}
}

func TestPublishedQSOFACases(t *testing.T) {
	for _, c := range publishedCases(t, "qsofa.csv", 16) {
		c["acvpu"] = map[string]string{"0": "A", "1": "C"}[c["altered_mentation"]]
		result := score(t, sepsis, adult, c.chart(map[string]string{"resp_rate_per_min": "respiratory_rate", "sbp_mmhg": "systolic_bp", "gcs": "gcs_total", "acvpu": "acvpu"}))
		c.expect(t, "exp_total", strconv.Itoa(*result.Total))
		positive := "0"
		if *result.Positive {
			positive = "1"
		}
		c.expect(t, "exp_positive", positive)
	}
}

func TestPublishedGCSCases(t *testing.T) {
	for _, c := range publishedCases(t, "gcs.csv", 22) {
		result := score(t, rules.GCS(defaults), adult, c.chart(map[string]string{"eye": "gcs_eye", "verbal": "gcs_verbal", "motor": "gcs_motor"}))
		c.expect(t, "exp_total", strconv.Itoa(*result.Total))
		c.expect(t, "exp_severity", result.Band)
	}
}

func TestPublishedSOFACases(t *testing.T) {
	for _, c := range publishedCases(t, "sofa.csv", 105) {
		if c["pf_ratio_mmhg"] != "" {
			c["pao2_mmhg"] = c["pf_ratio_mmhg"]
			c["fio2_pct"] = "100"
		}
		require.Empty(t, c["bilirubin_umol_l"]+c["creatinine_umol_l"], "a unit that this test does not pass on")
		// The cases give a state; a drug must have run for an hour to count.
		state := c.chart(map[string]string{
			"pao2_mmhg": "pao2", "fio2_pct": "fio2", "resp_support": "respiratory_support", "platelets_10e9_per_l": "platelets",
			"bilirubin_mg_dl": "bilirubin", "map_mmhg": "map", "gcs": "gcs_total", "creatinine_mg_dl": "creatinine", "urine_ml_24h": "urine_output_24h",
			"dopamine_ug_kg_min": "dopamine", "dobutamine_ug_kg_min": "dobutamine", "epinephrine_ug_kg_min": "epinephrine", "norepinephrine_ug_kg_min": "norepinephrine",
		})
		result := score(t, sofa, adult, state+"; 1h"+state)
		for column, organ := range map[string]clinical.PartName{
			"exp_resp": "respiratory", "exp_coag": "coagulation", "exp_liver": "liver", "exp_cardio": "cardiovascular", "exp_cns": "cns", "exp_renal": "renal",
		} {
			c.expect(t, column, strconv.Itoa(max(points(result, organ), 0)))
		}
		c.expect(t, "exp_total", strconv.Itoa(*result.Total))
	}
}

func TestPublishedPEWSCases(t *testing.T) {
	for _, c := range publishedCases(t, "pews.csv", 100) {
		months, err := strconv.Atoi(c["age_months"])
		require.NoError(t, err)
		measures := map[string]string{}
		for name := range strings.FieldsSeq("respiratory_rate respiratory_distress spo2 oxygen_device oxygen_flow fio2 heart_rate systolic_bp capillary_refill") {
			measures[name] = name
		}
		result := score(t, primary, agedMonths(months), c.chart(measures))
		assert.True(t, result.Name == clinical.PEWS && result.Complete, c["case"])
		c.expect(t, "exp_total", strconv.Itoa(*result.Total))
		c.expect(t, "exp_level", string(result.Risk))
	}
}
