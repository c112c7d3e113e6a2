package policy_test

import (
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/vigil-health/vigil/internal/clinical"
	"github.com/vigil-health/vigil/internal/policy"
)

func TestAFileChangesOnlyWhatItNames(t *testing.T) {
	hospital, err := policy.Parse("\ufefftime_zone: Europe/London\r\nrules:\r\n  freshness: 2h\r\n  thresholds:\r\n    heart_rate: {critical_high: above 140.5, warning_low: off}\r\nalerts:\r\n")
	require.NoError(t, err)
	pulse := hospital.Rules.Thresholds[clinical.HeartRate]
	assert.Equal(t, "Europe/London", hospital.TimeZone.String())
	assert.Equal(t, 2*time.Hour, hospital.Rules.Freshness)
	assert.False(t, pulse.CriticalHigh.Crossed(clinical.High, clinical.Number("140.5")))
	assert.True(t, pulse.CriticalHigh.Crossed(clinical.High, clinical.Number("140.51")))
	assert.False(t, pulse.WarningLow.Active())
	assert.Equal(t, "40", pulse.CriticalLow.Edge.String())
	assert.Equal(t, policy.Default().Alerts, hospital.Alerts)
	assert.Equal(t, policy.Default().Rules.Thresholds[clinical.SpO2], hospital.Rules.Thresholds[clinical.SpO2])
}

func TestAFileThatRepeatsTheDefaultsChangesNothing(t *testing.T) {
	repeated, err := policy.Parse(policy.Defaults)
	require.NoError(t, err)
	assert.Equal(t, policy.Default(), repeated)
}

func TestMistakesNameTheirLine(t *testing.T) {
	const thresholds = "# Ours\nrules:\n  thresholds:\n"
	for text, want := range map[string][]string{
		"rules:\n  freshnes: 4h\n":                                     {"line 2", "freshnes"},
		"rules:\n  sustain: 1m\n  freshness: four hours\n":             {"line 3", "four hours"},
		"rules:\n  freshness: 4\n":                                     {"line 2", "freshness"},
		"rules:\n  freshness: 48h\n":                                   {"line 2", "rules.freshness", "not between"},
		"rules:\n  freshness: 1h\n  freshness: 2h\n":                   {"line 3", "freshness"},
		"\n\ntime_zone: Mars/Olympus\n":                                {"line 3", "Mars/Olympus"},
		"rules:\n\tfreshness: 4h\n":                                    {"line 2"},
		thresholds + "    pulse: {critical_high: 140}\n":               {"line 4", `"pulse" is not a measure`},
		thresholds + "    heart_rate:\n      critical_high: lots\n":    {"line 5", `"lots" is not a threshold`},
		thresholds + "    heart_rate:\n      critical_high: 100\n":     {"line 5", "100 is below warning_high, which is 111"},
		thresholds + "    heart_rate:\n      critical_hi: 140\n":       {"line 5", "critical_hi"},
		thresholds + "    spo2:\n      critical_low: above 88\n":       {"line 5", "wrong way"},
		thresholds + "    creatinine:\n      critical_high: 354\n":     {"line 5", "outside the plausible range", "mg/dL"},
		"alerts:\n  page_from: loud\n":                                 {"line 2", "not a severity"},
		"alerts:\n  never_page:\n    - map_low\n    - staff_concern\n": {"line 4", "always pages"},
		"alerts:\n  always_page: [new2]\n":                             {"line 2", `no rule "new2"`},
		"rounds:\n  intervals:\n    high: 2h\n":                        {"line 3", "rounds.intervals.high"},
	} {
		_, err := policy.Parse(text)
		for _, part := range want {
			assert.ErrorContains(t, err, part, text)
		}
	}
}

func TestAFileIsMeasuredBeforeItIsDecoded(t *testing.T) {
	_, err := policy.Parse("rules: " + strings.Repeat("[", 1000) + strings.Repeat("]", 1000))
	assert.ErrorContains(t, err, "limit of 16 levels")
}

func TestALeadingZeroIsNotReadAsOctal(t *testing.T) {
	_, err := policy.Parse("rules:\n  thresholds:\n    heart_rate: {critical_high: 0200}\n")
	require.ErrorContains(t, err, "line 3: YAML reads 0200 as an octal number")
}
