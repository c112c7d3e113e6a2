package demofacility

import (
	"encoding/json"
	"net/url"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/vigil-health/vigil/internal/reporting/facility"
)

func TestTheDefaultPlanAsksOnlyWhatUSCoreObliges(t *testing.T) {
	var f facility.Facility
	require.NoError(t, json.Unmarshal([]byte(`{"sepsis_measure": {"codes": {"comfort_care": ["urn:h|CMO", "DNE"]}}}`), &f))
	plan := f.PlanFor(facility.Monthly)
	var codes []string
	for _, query := range append(plan.Initial, plan.Supplemental...) {
		assert.NotEqual(t, facility.BySearch, query.Reference, "%s: a server need not take several ids at once", query.ResourceType)
		search := url.Values{}
		for _, p := range query.Parameters {
			if !p.Unsent {
				search.Add(p.Name, p.Literal)
			}
		}
		assert.True(t, len(search) == 0 || isObliged(string(query.ResourceType), search), "%s?%s", query.ResourceType, search.Encode())
		codes = append(codes, search["code"]...)
	}
	assert.Equal(t, []string{"urn:h|CMO", "DNE"}, codes, "comfort care is no laboratory result")
}
