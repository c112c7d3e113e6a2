package normalize_test

import (
	"encoding/json"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/vigil-health/vigil/internal/reporting/normalize"
)

func operations(t *testing.T, text string) (all []normalize.Operation) {
	require.NoError(t, json.Unmarshal([]byte("["+text+"]"), &all))
	for i := range all {
		all[i].ResourceType = "Location"
	}
	return all
}

func TestEachOperation(t *testing.T) {
	const (
		mapping = `{"kind": "CodeMap", "path": "type", "codes": [{"from": {"system": "s", "code": "T1"}, "to": {"system": "hsloc", "code": "OR", "display": "Theatre"}}]}`
		mapped  = `{"coding":[{"code":"OR","display":"Theatre","system":"hsloc"}]}`
		setIf   = `{"kind": "ConditionalTransform", "path": "status", "value": "active", "conditions": `
	)
	for _, test := range []struct{ operations, before, after string }{
		{mapping, `{"type":[{"coding":[{"system":"s","code":"T1"}]},{"coding":[{"code":"T1"}]}]}`, `{"type":[` + mapped + `,{"coding":[{"code":"T1"}]}]}`},
		{`{"kind": "CopyLocation"},` + mapping, `{"identifier":[{"system":"s","value":"T1"}]}`, `{"identifier":[{"system":"s","value":"T1"}],"type":[` + mapped + `]}`},
		{`{"kind": "CopyProperty", "source": "a[1].b", "path": "c[0].d"}`, `{"a":[{"b":1},{"b":2.0}]}`, `{"a":[{"b":1},{"b":2.0}],"c":[{"d":2.0}]}`},
		{`{"kind": "CopyProperty", "source": "absent", "path": "c.d"}`, `{"a":1}`, `{"a":1}`},
		{setIf + `[{"path": "n", "operator": "GreaterThan", "value": "9"}, {"path": "status", "operator": "NotExists"}]}`, `{"n":10}`, `{"n":10,"status":"active"}`},
		{setIf + `[{"path": "n", "operator": "GreaterThanOrEqual", "value": "10"}, {"path": "m", "operator": "Exists"}]}`, `{"n":10}`, `{"n":10}`},
		{setIf + `[{"path": "at", "operator": "LessThan", "value": "2025-01-01T09:00:00Z"}]}`, `{"at":"2025-01-01T10:00:00+02:00"}`, `{"at":"2025-01-01T10:00:00+02:00","status":"active"}`},
		{setIf + `[{"path": "code", "operator": "Equal", "value": "1"}]}`, `{"code":"01"}`, `{"code":"01"}`},
		{setIf + `[{"path": "absent", "operator": "NotEqual", "value": "1"}]}`, `{}`, `{}`},
	} {
		all := operations(t, test.operations)
		require.NoError(t, all[0].Validate())
		after, err := normalize.Apply(all, "Location", []byte(test.before))
		require.NoError(t, err)
		assert.Equal(t, test.after, string(after), test.operations)
	}
}

func TestMistakesAreNamed(t *testing.T) {
	for _, path := range []string{"", "a..b", "a[x]", "id", "a.where(b)"} {
		assert.ErrorContains(t, operations(t, `{"kind": "CopyProperty", "source": "a", "path": "`+path+`"}`)[0].Validate(), "path")
	}
	_, err := normalize.Apply(operations(t, `{"kind": "CopyProperty", "source": "a", "path": "type.text"}`), "Location", []byte(`{"a":1,"type":[]}`))
	assert.ErrorContains(t, err, "needs an index")
}
