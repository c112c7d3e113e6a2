package upgrade_test

import (
	"encoding/json"
	"fmt"
	"strings"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

// record is what a release's API said of every stay, by path.
type record struct {
	// exact lists must be the same afterwards, field for field.
	exact map[string][]any
	// kept lists must have each field that they had, and may gain more.
	kept map[string][]any
}

func listJSON(s *site, path string) (items []any) {
	for _, item := range list[json.RawMessage](s, path) {
		items = append(items, decode[any](s, string(item)))
	}
	return items
}

func takeRecord(s *site) record {
	r := record{exact: map[string][]any{}, kept: map[string][]any{}}
	r.kept["/patients"] = listJSON(s, "/patients")
	r.kept["/inbound-messages"] = listJSON(s, "/inbound-messages")
	for _, patient := range list[stay](s, "/encounters") {
		s.awaitScoring(patient)
		for _, path := range []string{
			"/observations", "/observations?history=true", "/observations?measure=heart_rate",
			"/scores/news2", "/scores/qsofa", "/scores/gcs", "/scores/sofa",
		} {
			r.exact[patient.path()+path] = listJSON(s, patient.path()+path)
		}
		for _, path := range []string{"/alerts?encounter_id=" + patient.ID, patient.path() + "/sepsis-bundles"} {
			r.kept[path] = listJSON(s, path)
		}
	}
	r.kept["/encounters"] = listJSON(s, "/encounters")

	for _, kind := range []string{"history=true", "news2", "qsofa", "gcs", "sofa", "/alerts", "sepsis-bundles", "/inbound-messages"} {
		require.Positive(s.t, count(r.exact, kind)+count(r.kept, kind), "the stories left no %s to compare", kind)
	}
	return r
}

func count(lists map[string][]any, inPath string) (items int) {
	for path, found := range lists {
		if strings.Contains(path, inPath) {
			items += len(found)
		}
	}
	return items
}

func (r record) check(s *site) {
	for path, was := range r.exact {
		assert.Equal(s.t, was, listJSON(s, path), path)
	}
	for path, was := range r.kept {
		assertKept(s, path, was, listJSON(s, path))
	}
}

// assertKept compares decoded JSON, in which an object may have gained fields.
func assertKept(s *site, where string, was, is any) {
	s.t.Helper()
	switch was := was.(type) {
	case map[string]any:
		fields, _ := is.(map[string]any)
		for name, value := range was {
			assertKept(s, where+"."+name, value, fields[name])
		}
	case []any:
		items, _ := is.([]any)
		if !assert.Len(s.t, items, len(was), where) {
			return
		}
		for i, item := range was {
			assertKept(s, fmt.Sprintf("%s[%d]", where, i), item, items[i])
		}
	default:
		assert.Equal(s.t, was, is, where)
	}
}

func checkNothingFailed(s *site) {
	assert.Empty(s.t, listJSON(s, "/dead-letters?status=retrying"))
	assert.Empty(s.t, listJSON(s, "/dead-letters?status=waiting"))
	assert.Empty(s.t, listJSON(s, "/pages?status=failed"))
	assert.Empty(s.t, s.dev.Stderr.String(), "errors were logged")
}
