package limit_test

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/vigil-health/vigil/internal/format/limit"
	"github.com/vigil-health/vigil/internal/problem"
)

func TestJSONIsCountedOutsideItsStrings(t *testing.T) {
	for text, want := range map[string]limit.JSON{
		`7`:                               {Values: 1},
		`{"a": 1, "b": {"c": null}}`:      {Values: 4},
		`[1, {"a": 1, "b": 2}, [3, 4]]`:   {Values: 8, Items: 5},
		`{"[,:{": "\",[1,2", "b": "\\"}`:  {Values: 3},
		`["\\", "\\\"", 1]`:               {Values: 4, Items: 3},
		`]]]} {"never closed": "[1, 2, 3`: {Values: 2},
	} {
		got, err := want.Check([]byte(text))
		require.NoError(t, err, text)
		assert.Equal(t, want, got, text)
	}
}

func TestJSONPastALimitIsRefused(t *testing.T) {
	most := limit.JSON{Values: 100, Items: 70}
	for text, cause := range map[string]string{
		"[" + strings.Repeat("{},", 70) + "{}]":     "70 items",
		"{" + strings.Repeat(`"a":0,`, 100) + "}":   "100 values",
		strings.Repeat("[", 65):                     "64 levels",
		`{"` + strings.Repeat("a", 1001) + `" : 1}`: "1000 bytes",
	} {
		_, err := most.Check([]byte(text))
		require.ErrorContains(t, err, cause)
		assert.True(t, problem.Is(err, problem.KindTooLarge))
	}
	_, err := most.Check([]byte(strings.Repeat("[", 64) + `{"a": "` + strings.Repeat("a", 2000) + `"}`)[1:])
	assert.NoError(t, err)
}

func TestYAMLPastALimitIsRefused(t *testing.T) {
	aliases := "a0: &a0 [x, x, x, x, x, x, x, x, x]\n"
	var indented strings.Builder
	for level := 1; level < 20; level++ {
		aliases += fmt.Sprintf("a%d: &a%[1]d [%sx]\n", level, strings.Repeat(fmt.Sprintf("*a%d, ", level-1), 9))
		indented.WriteString(strings.Repeat(" ", level) + "a:\n")
	}
	for text, cause := range map[string]string{
		aliases: "aliases written out",
		"a: &a " + strings.Repeat("x", 100_000) + "\nb: [" + strings.Repeat("*a, ", 200) + "x]": "aliases written out",
		"a: " + strings.Repeat("[", 1000):  "16 levels",
		strings.Repeat("- ", 1000) + "x":   "16 levels",
		indented.String():                  "line 17",
		strings.Repeat("k", 201) + ": [1]": "200 bytes",
	} {
		require.ErrorContains(t, limit.CheckYAML(text), cause)
	}
	require.NoError(t, limit.CheckYAML("usual: &usual {low: 1, high: 2}\nwards:\n"+strings.Repeat("  - limits: *usual\n    beds: [1, 2]\n", 100)))

	path := filepath.Join(t.TempDir(), "policy.yaml")
	require.NoError(t, os.WriteFile(path, make([]byte, 1<<20+1), 0o600))
	_, err := limit.ReadYAML(path)
	assert.ErrorContains(t, err, "limit of 1 MiB")
}

func BenchmarkCheckASetOfVitalSigns(b *testing.B) {
	text := []byte(`{"observations":[` + strings.Repeat(`{"measure":"heart_rate","value":72,"effective_at":"2026-03-04T12:00:00Z"},`, 6) + `{}]}`)
	b.SetBytes(int64(len(text)))
	for b.Loop() {
		_, _ = limit.JSON{Values: 100, Items: 100}.Check(text)
	}
}
