//go:build linux

package cli_test

import (
	"encoding/json"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

// hospital is a folder of synthetic files.
type hospital string

func newHospital(t *testing.T) hospital {
	folder := t.TempDir()
	for name, content := range map[string]string{
		"readings.csv": `mrn,time,ward,pulse,Ferritin (ug/L),Mobility
SYNTHETIC-1,2025-03-14 08:00,<b>5A,80,,
SYNTHETIC-1,2025-03-14 12:00,<B>5a,80,12000,bedbound
SYNTHETIC-1,2025-03-15 08:00,ICU,150,,
SYNTHETIC-2,2025-03-14 08:00,<b>5A,140,,
SYNTHETIC-2,2025-03-15 08:00,<b>5A,70,,
`,
		"arrests.csv": "mrn,time\nSYNTHETIC-1,2025-03-14 18:00\n",
		"own.yaml": `
measures:
  ferritin: {unit: ug/L, plausible: [0, 100000]}
  mobility: {values: [walking, bedbound]}
rules:
  custom:
    - {name: stormy, when: 'ferritin > 10000 and mobility == "bedbound"', severity: urgent, says: Stormy}
    - {name: inflamed, when: crp > 200, severity: urgent, says: Inflamed}
wards:
  ICU: {rules: {thresholds: {heart_rate: {critical_high: 160}}}, alerts: {never_page: [news2]}}
  HDU: {alerts: {reminder: 8h}}
`,
		"bad.yaml": "rules:\n  freshness: 48h\n",
	} {
		require.NoError(t, os.WriteFile(filepath.Join(folder, name), []byte(content), 0o600))
	}
	return hospital(folder)
}

func (h hospital) backtest(t *testing.T, args string) (out, said string, err error) {
	command := exec.CommandContext(t.Context(), os.Args[0], strings.Fields("backtest "+args)...)
	command.Dir = string(h)
	command.Env = []string{asVigil + "=1"}
	var stderr strings.Builder
	command.Stderr = &stderr
	stdout, err := command.Output()
	return string(stdout), stderr.String(), err
}

func (h hospital) read(t *testing.T, name string) string {
	content, err := os.ReadFile(filepath.Join(string(h), name))
	require.NoError(t, err)
	return string(content)
}

func TestBacktestComparesPoliciesOnAHospitalsOwnFiles(t *testing.T) {
	t.Parallel()
	h := newHospital(t)
	out, said, err := h.backtest(t, "--config defaults --config own.yaml --outcome arrests.csv --pages pages.csv --json readings.csv")
	require.NoError(t, err, said)
	type figures struct {
		Policy      string   `json:"policy"`
		Burden      float64  `json:"pages_per_100_patient_days"`
		Sensitivity float64  `json:"sensitivity"`
		PPV         float64  `json:"ppv"`
		Lead        *float64 `json:"median_lead_hours"`
	}
	var got []figures
	require.NoError(t, json.Unmarshal([]byte(out), &got))
	assert.Equal(t, []figures{{"defaults", 100, 0, 0, nil}, {"own.yaml", 100, 1, 0.5, new(6.0)}}, got)
	assert.Contains(t, said, "own.yaml has rules for wards that no stay was on: HDU.")
	assert.Contains(t, said, "own.yaml has rules that never had all their inputs: inflamed.")
	pages := h.read(t, "pages.csv")
	assert.Equal(t, 1+4, strings.Count(pages, "\n"))
	assert.Contains(t, pages, "own.yaml,SYNTHETIC-1,,2025-03-14T12:00:00Z,<b>5A,stormy,urgent,new,")
}

func TestBacktestReportsASweep(t *testing.T) {
	t.Parallel()
	h := newHospital(t)
	const sweep = "--config own.yaml --sweep wards.ICU.rules.thresholds.heart_rate.critical_high=140..160:10 --report report.html "
	out, said, err := h.backtest(t, sweep+"--outcome arrests.csv readings.csv")
	require.NoError(t, err, said)
	assert.Regexp(t, `critical_high = 150 +3 +150\.0 .*\n +critical_high = 160 +2 +100\.0 `, out)

	report := h.read(t, "report.html")
	assert.Equal(t, 2*4, strings.Count(report, "<circle"), "each policy is on both charts")
	assert.Contains(t, report, "&lt;b&gt;5A")
	assert.NotRegexp(t, `<b>|SYNTHETIC|<script|<link|src=|href=|url\(|ZgotmplZ|NaN`, report)

	_, said, err = h.backtest(t, sweep+"readings.csv")
	require.NoError(t, err, said)
	assert.NotContains(t, h.read(t, "report.html"), "Sensitivity")
}

func TestBacktestSaysWhatIsWrong(t *testing.T) {
	t.Parallel()
	h := newHospital(t)
	for args, want := range map[string]string{
		"--config bad.yaml readings.csv":                      "policy bad.yaml: line 2: rules.freshness",
		"--pages ./readings.csv readings.csv":                 "would be overwritten",
		"--report missing/report.html readings.csv":           "cannot write missing/report.html",
		"--report . readings.csv":                             "it is a folder",
		"--outcome-offset 6h readings.csv":                    "need an --outcome",
		"--outcome arrests.csv --window 0s readings.csv":      "--window must be longer than 0",
		"--outcome arest.csv --outcome-column x readings.csv": `there is no file "arest.csv"`,
		"--ward-column unit readings.csv":                     `has the column "unit"`,
		"--sweep a=1 --sweep b=1 readings.csv":                "only one key",
		"missing.csv":                                         "no readings to replay",
	} {
		out, said, err := h.backtest(t, args)
		require.Error(t, err, args)
		assert.Contains(t, said, want, args)
		assert.NotContains(t, out, "patient-days", args)
	}
}
