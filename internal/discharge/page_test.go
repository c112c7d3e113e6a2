package discharge

import (
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/vigil-health/vigil/internal/clinical"
	"github.com/vigil-health/vigil/internal/testkit/templatetest"
)

func TestEveryBranchOfTheSummaryRenders(t *testing.T) {
	samples := templatetest.Samples{}
	templatetest.Add(samples, time.UTC)
	templatetest.Add(samples, clinical.Potassium, clinical.HeartRate)
	templatetest.Add(samples, Note{Text: "Two\nlines", By: "Synthetic physician"})
	set := parseTemplates()
	templatetest.RenderEveryBranch(t, samples,
		templatetest.Page{Set: set, Name: "page", Data: view{}},
		templatetest.Page{Set: set, Name: "article", Data: view{}},
		templatetest.Page{Set: set, Name: "heading", Data: view{}})
}

func TestASummaryStatesTheTreatmentLimits(t *testing.T) {
	summary := Summary{Status: Draft, Version: 1}
	summary.Stay.TreatmentLimits = []clinical.TreatmentLimit{clinical.NoCPR, clinical.NoIntubation, clinical.NoCriticalCare, clinical.ComfortCare}
	for _, format := range []Format{HTML, FHIR} {
		written, err := summary.Write(format, time.UTC)
		require.NoError(t, err, format)
		assert.Contains(t, string(written), "no CPR, no intubation, no critical care, comfort care.", format)
	}
}
