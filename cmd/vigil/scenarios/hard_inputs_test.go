package scenarios_test

import (
	"encoding/json"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/vigil-health/vigil/internal/clinical"
	"github.com/vigil-health/vigil/internal/testkit/testenv"
	"github.com/vigil-health/vigil/internal/testkit/wardtest"
)

// hardCase expects either readings or, in words, something that the tables below put as a check.
type hardCase struct {
	File, How string
	Expect    json.RawMessage
}

type dryRunLine struct {
	Patient, Measure string
	Value            any
	At               string `json:"effective_at"`
}

// hardOutput has a pattern for what a command must write, and one for what it must not.
var hardOutput = map[string][2]string{
	"icu-gcs-15-when-intubated.csv":       {`SYN-1,`, `,15,`},
	"icu-equal-urine-two-routes.csv":      {`readings`, `aki_urine`},
	"unsaid-batch-short.hl7":              {`(?s)"measure".*BTS-1`},
	"unsaid-bundle-has-next-page.json":    {`(?s)"measure".*500`},
	"unsaid-weight-taken-as-kg.csv":       {`(note|not read):.*weight`},
	"unsaid-which-header-is-missing.csv":  {`"heart_rate","value":72|not read:.*recorded_dttm`},
	"unsaid-json-after-comment.json":      {`not read:.*(:1|line 1).*JSON`, `header`},
	"unsaid-fhir-value-not-a-number.json": {`not read:.*valueQuantity\.value`},
}

// hardPlaces has where each patient must be, once a file's messages have been sent.
var hardPlaces = map[string]map[string]string{
	"late-transfer.hl7":                         {"SYN-21": "ICU 2"},
	"late-emergency-registration.hl7":           {"SYN-23": "4B 1"},
	"late-discharge-after-its-cancellation.hl7": {"SYN-24": "4B 1"},
	"event-a06-outpatient-admitted.hl7":         {"SYN-11": "4B 3"},
	"event-a12-transfer-cancelled.hl7":          {"SYN-12": "4B 1"},
	"event-a17-beds-swapped.hl7":                {"SYN-13": "5C 2", "SYN-14": "4B 1"},
	"event-a47-number-changed.hl7":              {"SYN-15": "4B 1"},
}

func TestHardInputsGiveTheirResults(t *testing.T) {
	t.Parallel()
	folder := testenv.Data(t, "hard-inputs")
	text, err := os.ReadFile(filepath.Join(folder, "cases.json"))
	require.NoError(t, err)
	var cases []hardCase
	require.NoError(t, json.Unmarshal(text, &cases))
	f := openFeed(t, wardtest.With(wardtest.Settings{"ROLES": "api"}))
	for _, c := range cases {
		if strings.HasPrefix(c.How, "vigil ") {
			t.Run(c.File, func(t *testing.T) { checkCommand(t, folder, c) })
			continue
		}
		messages, err := os.ReadFile(filepath.Join(folder, c.File))
		require.NoError(t, err)
		for message := range strings.Lines(string(messages)) {
			assert.Regexp(t, "^AA", f.exchange(strings.TrimSuffix(message, "\n")), c.File)
		}
		require.NotEmpty(t, hardPlaces[c.File], "%s has no check", c.File)
		for mrn, place := range hardPlaces[c.File] {
			stay := f.stay(mrn, clinical.Active)
			assert.Equal(t, place, stay.Ward+" "+stay.Bed, c.File)
		}
	}
}

func checkCommand(t *testing.T, folder string, c hardCase) {
	args := strings.Fields(c.How)[1:]
	for i, arg := range args {
		if strings.Contains(arg, ".") {
			args[i] = filepath.Join(folder, arg)
		}
	}
	run := wardtest.Spawn(t, nil, args...)
	require.LessOrEqual(t, run.Wait(), 1, run.Stderr.String())
	var want []dryRunLine
	if json.Unmarshal(c.Expect, &want) != nil {
		patterns, hasCheck := hardOutput[c.File]
		require.True(t, hasCheck)
		output := run.Stdout.String() + run.Stderr.String()
		assert.Regexp(t, patterns[0], output)
		if patterns[1] != "" {
			assert.NotRegexp(t, patterns[1], output)
		}
		return
	}
	got := []dryRunLine{}
	for text := range strings.Lines(run.Stdout.String()) {
		var line dryRunLine
		require.NoError(t, json.Unmarshal([]byte(text), &line))
		// Shorthand for oxygen may say more than is expected of it.
		saysMore := strings.Contains(c.File, "shorthand-oxygen") && (line.Value == true || line.Value == string(clinical.NasalCannula))
		if !saysMore || slices.Contains(want, line) {
			got = append(got, line)
		}
	}
	assert.ElementsMatch(t, want, got, run.Stderr.String())
}
