package rules_test

import (
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/vigil-health/vigil/internal/clinical"
	"github.com/vigil-health/vigil/internal/testkit/charttest"
)

func TestSOFABothSidesOfEveryEdge(t *testing.T) {
	const supported = " respiratory_support=true"
	for _, c := range []struct {
		part         clinical.PartName
		chart, edges string
	}{
		{"respiratory", "pao2=X fio2=100" + supported, "400:0 399.9:1 300:1 299.9:2 200:2 199.9:3 100:3 99.9:4"},
		{"respiratory", "pao2=X@kPa fio2=1@1" + supported, "53.3:0 53.29:1 40:1 39.99:2 26.7:2 26.69:3 13.3:3 13.29:4"},
		{"respiratory", "pao2=X fio2=100", "200:2 199.9:2 50:2"},
		{"respiratory", "pao2=X fio2=0.28@1", "84:1 83.9:2"},
		{"respiratory", "pao2=X on_oxygen=false", "84:0 83.9:1"},
		{"respiratory", "spo2=X fio2=25" + supported, "89.25:1 89.24:2 53.5:2 53.4:3"},
		{"respiratory", "spo2=X fio2=100" + supported, "89:3 88.9:4"},
		{"respiratory", "spo2=X fio2=40 map=80", "97:2 98:-1"},
		{"coagulation", "platelets=X", "150:0 149.9:1 100:1 99.9:2 50:2 49.9:3 20:3 19.9:4 <20:4"},
		{"coagulation", "platelets=X@/uL", "150000:0 149999:1 100000:1 99999:2 50000:2 49999:3 20000:3 19999:4"},
		{"liver", "bilirubin=X", "1.19:0 1.2:1 1.99:1 2.0:2 5.99:2 6.0:3 11.99:3 12:4"},
		{"liver", "bilirubin=X@umol/L", "19.9:0 20:1 32.9:1 33:2 101.9:2 102:3 204:3 204.1:4 >204:4"},
		{"renal", "creatinine=X", "1.19:0 1.2:1 1.99:1 2.0:2 3.49:2 3.5:3 4.99:3 5.0:4"},
		{"renal", "creatinine=X@umol/L", "109.9:0 110:1 170.9:1 171:2 299.9:2 300:3 440:3 440.1:4"},
		{"renal", "urine_output_24h=X", "500:0 499:3 200:3 199:4"},
		{"renal", "urine_output=900; 12h urine_output=100; 24h urine_output=X", "400:0 399:3 100:3 99:4"},
		{"cns", "gcs_total=X", "15:0 14:1 13:1 12:2 10:2 9:3 6:3 5:4 3:4"},
		{"cardiovascular", "map=X", "70:0 69.9:1"},
		{"cardiovascular", "systolic_bp=X diastolic_bp=55", "100:0 99:1"},
		{"cardiovascular", "dopamine=X; 1h map=80", "0:0 0.1:2 5:2 5.01:3 15:3 15.01:4"},
		{"cardiovascular", "dobutamine=X; 1h map=80", "0:0 0.1:2 40:2"},
		{"cardiovascular", "epinephrine=X; 1h map=80", "0:0 0.01:3 0.1:3 0.11:4"},
		{"cardiovascular", "norepinephrine=X; 1h map=80", "0:0 0.01:3 0.1:3 0.11:4"},
		{"cardiovascular", "vasopressin=X; 1h map=80", "0:0 0.03:2"},
		{"cardiovascular", "phenylephrine=X; 1h map=80", "0:0 1:2"},
	} {
		checkEdges(t, sofa, adult, c.part, c.chart, c.edges)
	}
}

func TestSOFAWindowsAndContext(t *testing.T) {
	for _, c := range []struct {
		name, chart string
		part        clinical.PartName
		want        int
	}{
		{"the worst of 24 h", "platelets=40; 12h platelets=200; 24h map=80", "coagulation", 3},
		{"and no older", "platelets=40; 12h platelets=200; 24h1s map=80", "coagulation", 0},
		{"the lowest MAP", "map=60; 1h map=95", "cardiovascular", 1},
		{"a drug needs an hour", "norepinephrine=0.3; 59m map=80", "cardiovascular", 0},
		{"at the lowest rate of that hour", "norepinephrine=0.05; 30m norepinephrine=0.3; 1h map=80", "cardiovascular", 3},
		{"and counts once stopped", "norepinephrine=0.3; 1h norepinephrine=0; 20h map=80", "cardiovascular", 4},
		{"FiO2 from 4 h before", "fio2=50; 4h pao2=100", "respiratory", 2},
		{"and no older", "fio2=50; 4h1s pao2=100 map=80", "respiratory", -1},
		{"oxygen of unknown strength is not air", "on_oxygen=false; 1h on_oxygen=true pao2=100 map=80", "respiratory", -1},
		{"PaO2 outranks the estimate", "pao2=200 fio2=40; 1h spo2=90", "respiratory", 0},
		{"no estimate on air", "spo2=95 fio2=21 map=80", "respiratory", -1},
		{"urine needs 24 h of records", charttest.Hourly(0, 23, "urine_output=1 map=80"), "renal", -1},
		{"and then counts", charttest.Hourly(0, 24, "urine_output=1"), "renal", 4},
		{"unmeasured urine is not none", "urine_output=1; 12h urine_output=not_measurable; 24h urine_output=1 map=80", "renal", -1},
		{"intubation uses the GCS before it", "gcs_total=13; 30h gcs_eye=1 gcs_verbal=NT gcs_motor=1", "cns", 1},
		{"as does sedation", "gcs_total=13; 1h sedated=true; 30h gcs_total=3", "cns", 1},
		{"or is missing, never 15", "gcs_eye=1 gcs_verbal=NT gcs_motor=1 map=80", "cns", -1},
		{"a monitor's dip is not a day of shock", charttest.Stream(-120, 0, "map=85") + "10s monitor map=40; 20s monitor map=85", "cardiovascular", 0},
	} {
		assert.Equal(t, c.want, points(score(t, sofa, adult, c.chart), c.part), c.name)
	}
	assert.Equal(t, []clinical.PartName{"respiratory", "liver", "cns", "renal"}, score(t, sofa, adult, "platelets=200 map=80").Missing)
}

func TestSOFARise(t *testing.T) {
	for chart, want := range map[string]clinical.Severity{
		"platelets=140":                                     clinical.Normal,
		"platelets=90":                                      clinical.Warning,
		"40h platelets=90; 60h platelets=90":                clinical.Normal,
		"40h platelets=90; 60h platelets=40":                clinical.Normal,
		"40h platelets=90; 60h platelets=90 creatinine=2.1": clinical.Warning,
	} {
		assert.Equal(t, want, finding(t, sofa, adult, chart, clinical.RuleSOFARise).Severity, chart)
	}
}
