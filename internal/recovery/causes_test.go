package recovery_test

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/vigil-health/vigil/internal/problem"
	"github.com/vigil-health/vigil/internal/recovery"
)

func TestReportsAndSummariesCausesAreInWords(t *testing.T) {
	for _, code := range []problem.CauseCode{
		"business_rule", "invalid_message", "report_not_found", "unsupported_resource", "fhir_link_to_another_host", "fhir_paging_never_ends", "summary_step_failed",
	} {
		assert.NotEqual(t, strings.ReplaceAll(string(code), "_", " "), recovery.ExplainCause(code).Means)
	}
}
