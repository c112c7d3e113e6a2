package cli_test

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/vigil-health/vigil/cmd/vigil/internal/cli"
)

func sheetOf(ward string, edition int64) string {
	return fmt.Sprintf(`<html><meta name="vigil-downtime-sheet">%s %d</html>`, ward, edition)
}

func TestAFailedFetchNeverReplacesTheLastGoodSheet(t *testing.T) {
	failures := map[string]http.HandlerFunc{
		"refused":       func(w http.ResponseWriter, _ *http.Request) { w.WriteHeader(http.StatusServiceUnavailable) },
		"a proxy's own": func(w http.ResponseWriter, _ *http.Request) { fmt.Fprint(w, "<html>Sign in</html>") },
		"cut short":     func(w http.ResponseWriter, _ *http.Request) { fmt.Fprint(w, sheetOf("4B", 0)[:42]) },
		"empty":         func(http.ResponseWriter, *http.Request) {},
		"hanging":       func(_ http.ResponseWriter, r *http.Request) { <-r.Context().Done() },
	}
	var failure atomic.Pointer[http.HandlerFunc]
	var edition atomic.Int64
	vigil := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		ward := r.URL.Query().Get("ward")
		switch fail := failure.Load(); {
		case r.URL.Path == "/api/v1/downtime-sheets":
			fmt.Fprint(w, `{"items": [{"ward": "4B"}, {"ward": "../A&E"}]}`)
		case ward == "4B" && fail != nil:
			(*fail)(w, r)
		default:
			fmt.Fprint(w, sheetOf(ward, edition.Load()))
		}
	}))
	t.Cleanup(vigil.Close)
	folder := t.TempDir()
	fetch := func() int {
		edition.Add(1)
		return cli.Main([]string{"downtime-sheets", "--url", vigil.URL, "--token", "synthetic", "--timeout", "1s", folder})
	}
	expect := func(ofOther int64, why string) {
		saved := map[string]string{}
		entries, err := os.ReadDir(folder)
		require.NoError(t, err)
		for _, entry := range entries {
			content, err := os.ReadFile(filepath.Join(folder, entry.Name()))
			require.NoError(t, err)
			saved[entry.Name()] = string(content)
		}
		assert.Equal(t, map[string]string{"downtime-4B.html": sheetOf("4B", 1), "downtime-%2E%2E%2FA%26E.html": sheetOf("../A&E", ofOther)}, saved, why)
	}

	require.Zero(t, fetch())
	for name, fail := range failures {
		failure.Store(&fail)
		assert.Equal(t, 1, fetch(), name)
		expect(edition.Load(), name)
	}
	vigil.Close()
	assert.Equal(t, 1, fetch())
	expect(edition.Load()-1, "down")
}

func TestWardsWithLongNamesHaveASheetEach(t *testing.T) {
	vigil := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) { fmt.Fprint(w, sheetOf("", 1)) }))
	t.Cleanup(vigil.Close)
	folder := t.TempDir()
	long := strings.Repeat("病", 90)
	require.Zero(t, cli.Main([]string{"downtime-sheets", "--url", vigil.URL, "--token", "synthetic", "--ward", long + "1", "--ward", long + "2", folder}))
	saved, err := os.ReadDir(folder)
	require.NoError(t, err)
	assert.Len(t, saved, 2)
}
