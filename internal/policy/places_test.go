package policy_test

import (
	"encoding/json"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/vigil-health/vigil/internal/clinical"
	"github.com/vigil-health/vigil/internal/clinical/escalation"
	"github.com/vigil-health/vigil/internal/clinical/triage"
	"github.com/vigil-health/vigil/internal/policy"
)

func parse(t *testing.T, text string) *policy.Policy {
	t.Helper()
	hospital, err := policy.Parse(text)
	require.NoError(t, err)
	return hospital
}

func TestAWardInheritsFromItsSiteAndThatFromTheHospital(t *testing.T) {
	hospital := parse(t, `
time_zone: Europe/London
rules:
  freshness: 3h
  trends: {heart_rate_rise: 25}
  custom: [{name: fast, when: heart_rate > 120, severity: warning, says: Fast}]
alerts: {always_page: [sofa_rise, aki]}
sites:
  North:
    time_zone: Europe/Paris
    rules: {thresholds: {heart_rate: {warning_high: 120}}}
wards:
  ICU: &intensive
    site: north
    rules:
      sustain: 5m
      trends: {spo2_fall: 8}
      thresholds: {heart_rate: {critical_high: 160}}
      custom: [{name: fast, enabled: false}, {name: slow, when: heart_rate < 45, severity: urgent, says: Slow}]
    alerts: {never_page: [aki], always_page: [slow]}
    rounds: {intervals: {high: 15m}, page_after: 0s}
    paging: {steps: [{roles: [intensivist], wait: 2m}]}
  HDU: *intensive
  5 A: {site: North}
  7:
`)
	icu, ward, other := hospital.For(" icu"), hospital.For("5a"), hospital.For("9Z")
	pulse := icu.Rules.Thresholds[clinical.HeartRate]
	assert.Equal(t, []string{"40", "120", "160"}, []string{pulse.CriticalLow.String(), pulse.WarningHigh.String(), pulse.CriticalHigh.String()})
	assert.Equal(t, 3*time.Hour, icu.Rules.Freshness)
	assert.Equal(t, 5*time.Minute, icu.Rules.Sustain)
	assert.Equal(t, "25", icu.Rules.Trends.PulseRise.String())
	assert.Equal(t, "8", icu.Rules.Trends.SpO2Fall.String())
	assert.Equal(t, "Europe/Paris", icu.TimeZone.String())
	assert.Equal(t, []clinical.Rule{"slow", "sofa_rise"}, icu.Alerts.AlwaysPage)
	assert.False(t, icu.Rules.Raises("fast"))
	assert.True(t, icu.Rules.Raises("slow"))
	assert.Equal(t, 15*time.Minute, icu.Rounds.Intervals["high"])
	assert.Equal(t, time.Hour, icu.Rounds.Intervals["medium"])
	assert.Zero(t, icu.Rounds.PageAfter)
	assert.Equal(t, []escalation.Role{"intensivist"}, icu.Paging.Ladder(triage.ForWard, clinical.Critical)[0].Roles)
	assert.Contains(t, hospital.Roles(), escalation.Role("intensivist"))
	assert.Equal(t, 5*time.Minute, hospital.For("HDU").Rules.Sustain)

	assert.Equal(t, "131", ward.Rules.Thresholds[clinical.HeartRate].CriticalHigh.String())
	assert.Equal(t, "120", ward.Rules.Thresholds[clinical.HeartRate].WarningHigh.String())
	assert.Equal(t, "North", hospital.Ward("5A").Site.Name)

	assert.Equal(t, "111", other.Rules.Thresholds[clinical.HeartRate].WarningHigh.String())
	assert.Equal(t, "5", other.Rules.Trends.SpO2Fall.String())
	assert.Equal(t, 30*time.Minute, other.Rounds.Intervals["high"])
	assert.Equal(t, "Europe/London", hospital.For("7").TimeZone.String())
	assert.NotNil(t, hospital.Ward("7"))
	assert.True(t, other.Rules.Raises("fast"))
}

func TestAFilesBareNumbersAreInTheHospitalsUnits(t *testing.T) {
	hospital := parse(t, `
display_units: {glucose: mmol/L, haemoglobin: g/l, temperature: °F, lactate: mg/dL}
rules:
  thresholds:
    glucose: {critical_low: below 2.5, critical_high: above 500 mg/dL}
    temperature: {critical_high: 104.9}
  trends: {haemoglobin_fall: 30}
wards: {ICU: {rules: {trends: {temperature_rise: 3.6}}}}
`)
	glucose := hospital.Rules.Thresholds[clinical.Glucose]
	assert.Equal(t, "below 45.04", glucose.CriticalLow.String())
	assert.Equal(t, "below 70", glucose.WarningLow.String(), "the defaults mean what they did")
	assert.Equal(t, "above 500", glucose.CriticalHigh.String())
	assert.Equal(t, "40.5", hospital.Rules.Thresholds[clinical.Temperature].CriticalHigh.String())
	assert.Equal(t, "1.5", hospital.Rules.Trends.TemperatureRise.By.String())
	assert.Equal(t, "3", hospital.For("ICU").Rules.Trends.HaemoglobinFall.By.String())
	assert.Equal(t, "2", hospital.For("ICU").Rules.Trends.TemperatureRise.By.String())
	assert.Equal(t, policy.Default().Bundles, hospital.Bundles)
}

func TestThePrintedDefaultsMeanTheSameInAnyUnits(t *testing.T) {
	for system := range clinical.UnitSystems {
		hospital := parse(t, strings.Replace(policy.Defaults, "display_units: {}", "display_units: "+system, 1))
		want, err := json.Marshal(policy.Default().Rules.Thresholds)
		require.NoError(t, err)
		got, err := json.Marshal(hospital.Rules.Thresholds)
		require.NoError(t, err)
		assert.JSONEq(t, string(want), string(got))
		assert.Equal(t, policy.Default().Rules.Trends, hospital.Rules.Trends)
	}
}

func TestMistakesInAHospitalsOwnPartsNameTheirLine(t *testing.T) {
	rule := func(when string) string {
		return "rules:\n  custom:\n    - name: ours\n      severity: urgent\n      says: Ours\n      when: " + strconv.Quote(when) + "\n"
	}
	const levels = "    levels: [{from: 0, name: low}]\n"
	const score = "scores:\n  mews:\n    parts:\n      heart_rate: [[0, 0], [101, 3]]\n"
	for text, want := range map[string][]string{
		rule("pulse > 100"):                              {"line 6", `no measure "pulse"`},
		rule("heart_rate >"):                             {"line 6", "unexpected"},
		rule("heart_rate + 1"):                           {"line 6", "true or false"},
		rule("heart_rate = 100"):                         {"line 6", "character 12"},
		rule(`acvpu == "alert"`):                         {"line 6", `never "alert"`},
		rule(`acvpu in ["P", "u"]`):                      {"line 6", `never "u"`},
		rule(`acvpu > "A"`):                              {"line 6", "no number"},
		rule(`on_oxygen == "true"`):                      {"line 6", "without quotes"},
		rule("glucose < 4"):                              {"line 6", "4 is outside the plausible range of glucose, 5 mg/dL to 2000 mg/dL"},
		rule("spo2 > 90 and 0.4 <= fio2"):                {"line 6", "0.4 is outside"},
		rule("adult and glucose > 11"):                   {"line 6", "a healthy adult meets it, with Glucose 100 mg/dL"},
		rule("temperature > 38.5") + "display_units: us": {"line 6", "75.2 °F to 113 °F"},
		rule("glucose < 54") + "display_units: si":       {"line 6", "Glucose 5.55 mmol/L"},
		rule("age > 65"):                                 {"line 6", "no measure or score"},
		rule("all(1..1000000000, # > heart_rate)"):       {"line 6", "has only measures"},
		rule(`repeat("x", 1000000) == "" or spo2 < 90`):  {"line 6", "has only measures"},
		rule(`let spo2 = 1; spo2 < 90`):                  {"line 6", "has only measures"},
		rule("spo2" + strings.Repeat("+1", 60) + " > 1"): {"line 6", "at most 100"},
		rule(strings.Repeat("(", 600) + "spo2 > 1"):      {"line 6", "at most 500"},

		"rules:\n  custom:\n    - {name: news2, when: spo2 < 90, severity: urgent, says: x}\n": {"line 3", "already has a rule"},
		"rules:\n  custom:\n    - {name: ours, when: spo2 < 90, says: x}\n":                    {"line 3", "not a severity"},
		"rules:\n  triggers:\n    news2: {urgent: 9}\n":                                        {"line 3", "give both"},
		"rules:\n  triggers:\n    mews: {urgent: 9}\n":                                         {"line 3", "no early warning score"},

		"measures:\n  ferritin: {unit: ug/L}\n":                             {"line 2", "plausible range"},
		"measures:\n  Ferritin: {plausible: [0, 1]}\n":                      {"line 2", "cannot be a name"},
		"measures:\n  ferritin:\n    plausible: [9, 1]\n":                   {"line 3", "least value"},
		"measures:\n  ferritin:\n    plausible: [0, lots]\n":                {"line 3", "lots"},
		"measures:\n  calcium:\n    unit: kg\n":                             {"line 3", "built in"},
		"measures:\n  mood: {values: [good, refused]}\n":                    {"line 2", `"refused" cannot be a value`},
		"display_units:\n  glucose: kPa\n":                                  {"line 2", "not one of its units"},
		"display_units: metric\n":                                           {"line 1", "si, us"},
		"display_units: si\nrules: {thresholds: {pao2: {warning_low: 60}}}": {"line 2", "would alert on a healthy 12 kPa"},

		score + "      acvpu: {A: 0, V: 1}\n" + levels:                                       {"line 5", "C has none"},
		score + "      spo2: [[0, 3], [96, 0], [92, 1]]\n" + levels:                          {"line 5", "92 is not above"},
		score + "      pulse: [[0, 3]]\n" + levels:                                           {"line 5", "no such measure"},
		score + "      spo2: 3\n" + levels:                                                   {"line 5", "give bands"},
		score + "    levels:\n      - {from: 0, name: low}\n      - {from: 4, name: high}\n": {"line 7", "never be reached"},
		score + levels + "wards:\n  4B: {primary: news}\n":                                   {"line 7", `no early warning score "news"`},
		"scores:\n  news2:\n    label: x\n":                                                  {"line 2", "rules.triggers"},

		"wards:\n  4B: {}\n  4 b: {}\n":                                                 {"line 2", "listed twice"},
		"wards:\n  3.10: {}\n":                                                          {"line 2", "in quotes"},
		"wards:\n  4B: {site: Nowhere}\n":                                               {"line 2", `no site "Nowhere"`},
		"wards:\n  4B:\n    rulez: {}\n":                                                {"line 3", "rulez"},
		"wards:\n  4B:\n    paging: {backstop_after: 1s}\n":                             {"line 3", "whole hospital"},
		"wards:\n  St. Ann's:\n    alerts:\n      never_page:\n        - shok\n":        {"line 5", `no rule "shok"`},
		"sites:\n  N:\n    rules:\n      thresholds: {spo2: {critical_low: 95}}\n":      {"line 4", "sites.N.rules.thresholds.spo2"},
		"wards:\n  4B: {paging: {shadow: true}}\npaging:\n  wards: {4b: {callback: x}}": {"line 4", "in one place"},
	} {
		_, err := policy.Parse(text)
		for _, part := range want {
			assert.ErrorContains(t, err, part, text)
		}
	}
}

func TestNoPartOfAPolicyIsDroppedOrChangedInSilence(t *testing.T) {
	const rule = "rules:\n  custom:\n    - name: ours\n      severity: urgent\n      says: Low\n      when: "
	for text, want := range map[string]string{
		"rules:\n  thresholds:\n    potassium: {critical_high: 5,8}\n":  "line 3: a comma ends a value",
		"rules:\n  thresholds:\n    troponin: {critical_high: 1,500}\n": "line 3: a comma ends a value",
		"time_zone: Europe/London\nwards:\n7: {}\n":                     `line 3: unknown field "7"`,
		"wards:\n  ICU:\n    alerts: {page_from: warning}\n    7: {}\n": `line 4: unknown field "7"`,
		"measures:\n  urate: {other_units: {mg/dL: 59,48}}\n":           "line 2: a comma ends a value",
		"paging: {callback: ext 4410, true}\n":                          `line 1: unknown field "true"`,
		"time_zone: UTC\n---\nwards: {ICU: {}}\n":                       "line 3: a second YAML document",
		rule + "! on_oxygen and spo2 < 92\n":                            "line 6: YAML takes ! for a tag",
		rule + "!on_oxygen && spo2 < 92\n":                              "line 6: YAML takes !on_oxygen for a tag",
	} {
		_, err := policy.Parse(text)
		assert.ErrorContains(t, err, want, text)
	}
	assert.NotNil(t, parse(t, "# Ours\n---\nwards: {7: {also: [A, 8]}, 9: {paging: {callback: !!str 4410}}}\n---\n# The end\n").Ward("8"))
	parse(t, rule+"systolic_bp > 0 and heart_rate / systolic_bp > 1 and glucose < 250")
}
