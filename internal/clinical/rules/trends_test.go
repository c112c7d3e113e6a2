package rules_test

import (
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/vigil-health/vigil/internal/clinical"
	"github.com/vigil-health/vigil/internal/testkit/charttest"
)

func TestKDIGOStages(t *testing.T) {
	urine := func(hours int, each string) string {
		return "weight=100;" + charttest.Hourly(0, hours, "urine_output="+each)
	}
	for rule, cases := range map[clinical.Rule]map[string]int{
		clinical.RuleAKI: {
			"creatinine=1.1; 48h creatinine=1.39":                0,
			"creatinine=1.1; 48h creatinine=1.4":                 1,
			"creatinine=1.1; 48h1s creatinine=1.4":               0,
			"creatinine=100@umol/L; 24h creatinine=126.4@umol/L": 0,
			"creatinine=100@umol/L; 24h creatinine=126.5@umol/L": 1,
			"creatinine=1; 168h creatinine=1.49":                 0,
			"creatinine=1; 168h creatinine=1.5":                  1,
			"creatinine=1; 168h1s creatinine=1.5":                0,
			"creatinine=62@umol/L; 100h creatinine=93@umol/L":    1,
			"creatinine=1; 100h creatinine=1.99":                 1,
			"creatinine=1.6; 1h creatinine=1; 100h creatinine=2": 2,
			"creatinine=1; 100h creatinine=176.8@umol/L":         2,
			"creatinine=1; 100h creatinine=2.99":                 2,
			"creatinine=1; 100h creatinine=3":                    3,
			"creatinine=3.6; 24h creatinine=3.99":                1,
			"creatinine=3.6; 24h creatinine=4":                   3,
			"creatinine=320@umol/L; 24h creatinine=353.6@umol/L": 3,
			"creatinine=4.5; 24h creatinine=4.6":                 0,
			"dialysis=false; 1h dialysis=true":                   3,
			"dialysis=true; 24h dialysis=true":                   0,
		},
		clinical.RuleAKIUrine: {
			urine(5, "49"): 0, urine(6, "50"): 0, urine(6, "49"): 1, urine(11, "49"): 1, urine(12, "49"): 2,
			urine(23, "29"): 2, urine(24, "30"): 2, urine(24, "29"): 3, urine(11, "0"): 1, urine(12, "0"): 3,
			charttest.Hourly(0, 12, "urine_output=0"): 3,
			charttest.Hourly(0, 12, "urine_output=5"): 0,
		},
	} {
		for chart, want := range cases {
			found := finding(t, trends, adult, chart, rule)
			assert.Equal(t, want, found.Level, chart)
			assert.Equal(t, []clinical.Severity{clinical.Normal, clinical.Warning, clinical.Urgent, clinical.Urgent}[want], found.Severity, chart)
		}
	}
}

func TestRatesOfChangeOnBothSidesOfEveryEdge(t *testing.T) {
	const no, warning, urgent, critical = clinical.Normal, clinical.Warning, clinical.Urgent, clinical.Critical
	for rule, cases := range map[clinical.Rule]map[string]clinical.Severity{
		clinical.RuleSystolicFall: {
			"systolic_bp=150; 4h systolic_bp=110":                                         no,
			"systolic_bp=150; 4h systolic_bp=109":                                         urgent,
			"systolic_bp=150; 24h1s systolic_bp=109":                                      no,
			"systolic_bp=200; 1h systolic_bp=130; 2h systolic_bp=130; 3h systolic_bp=100": no,
			"systolic_bp=160; 1h systolic_bp=140; 3h systolic_bp=109":                     urgent,
		},
		clinical.RuleGCSFall: {
			"gcs_total=15; 1h gcs_total=14":                        no,
			"gcs_total=15; 1h gcs_total=13":                        warning,
			"gcs_total=15; 9h gcs_total=14; 24h gcs_total=12":      critical,
			"gcs_total=15; 24h1s gcs_total=12":                     no,
			"gcs_total=15; 1h gcs_eye=3 gcs_verbal=4 gcs_motor=5":  critical,
			"gcs_total=15; 1h gcs_eye=1 gcs_verbal=NT gcs_motor=1": no,
		},
		clinical.RulePlateletFall: {"platelets=400; 72h platelets=201": no, "platelets=400; 72h platelets=200": warning, "platelets=400; 73h platelets=200": no},
		clinical.RuleLactateNotClearing: {
			"lactate=4; 2h lactate=3.6": urgent, "lactate=4; 2h lactate=3.59": no, "lactate=4; 119m lactate=4": no,
			"lactate=4; 4h lactate=5": urgent, "lactate=4; 4h1s lactate=5": no, "lactate=2.1; 3h lactate=2": no, "lactate=2; 3h lactate=3": no,
		},
		clinical.RulePulseDrift: {
			"heart_rate=60; 4h heart_rate=89":                     no,
			"heart_rate=60; 2h heart_rate=75; 4h heart_rate=90":   warning,
			"heart_rate=60; 2h heart_rate=75; 4h1s heart_rate=90": no,
			"heart_rate=60; 12h heart_rate=90":                    warning,
			"heart_rate=60; 12h1s heart_rate=90":                  no,
			"heart_rate=100; 1h heart_rate=60":                    no,

			"heart_rate=80; 1m monitor heart_rate=35; 2m monitor heart_rate=80; 9m monitor heart_rate=80": no,
		},
		clinical.RuleRespirationDrift: {"respiratory_rate=12; 1h respiratory_rate=19": no, "respiratory_rate=12; 1h respiratory_rate=20": warning},
		clinical.RuleSpO2Drift:        {"spo2=100; 1h spo2=96": no, "spo2=100; 1h spo2=95": warning},
		clinical.RuleTemperatureDrift: {"temperature=36.1; 1h temperature=37.5": no, "temperature=36.1; 1h temperature=37.6": warning},
		clinical.RuleNEWS2Drift: {
			well + "; 4h " + well + " heart_rate=115":                no,
			well + "; 12h " + well + " heart_rate=115 spo2=95":       warning,
			"temperature=37; 1h " + well + " heart_rate=115 spo2=95": no,
		},
		clinical.RulePulseAboveSystolic: {
			"heart_rate=105 systolic_bp=105": no, "heart_rate=106 systolic_bp=105": urgent, "systolic_bp=105; 3h heart_rate=106": no,
			"heart_rate=120 systolic_bp=110": urgent, "heart_rate=120 systolic_bp=111": no,
		},
		clinical.RuleOxygenRise: {
			"oxygen_flow=1; 1h oxygen_flow=15": urgent, "oxygen_flow=1; 1h oxygen_flow=5": urgent, "oxygen_flow=1; 1h oxygen_flow=4.9": no,
			"oxygen_flow=1; 2h oxygen_flow=3; 4h oxygen_flow=5": urgent, "oxygen_flow=1; 12h oxygen_flow=5": urgent, "oxygen_flow=1; 13h oxygen_flow=5": no,
			"on_oxygen=false; 1h on_oxygen=true oxygen_flow=4": urgent, "oxygen_device=air; 1h fio2=41": urgent, "oxygen_flow=15; 1h oxygen_flow=1": no,
			"fio2=40; 1h fio2=59": no, "fio2=40; 1h fio2=60": urgent, "fio2=40; 1h monitor fio2=60": urgent,
		},
		clinical.RuleHaemoglobinFall: {
			"haemoglobin=13.1; 24h haemoglobin=11.2": no, "haemoglobin=13.1; 24h haemoglobin=11.1": urgent,
			"haemoglobin=131@g/L; 24h haemoglobin=111@g/L": urgent, "haemoglobin=13.1; 25h haemoglobin=11.1": no,
		},
	} {
		for chart, want := range cases {
			assert.Equal(t, want, finding(t, trends, adult, chart, rule).Severity, "%s: %s", rule, chart)
		}
	}
}
