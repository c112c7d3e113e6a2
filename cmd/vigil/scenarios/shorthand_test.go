package scenarios_test

import (
	"net/http"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/vigil-health/vigil/internal/clinical"
	"github.com/vigil-health/vigil/internal/paging/pager"
	"github.com/vigil-health/vigil/internal/platform/auth"
	"github.com/vigil-health/vigil/internal/testkit/wardtest"
	"github.com/vigil-health/vigil/internal/web/api"
)

func TestShorthandAndSpecimensOnALiveFeed(t *testing.T) {
	t.Parallel()
	f := openFeed(t)
	f.send("AA", "ADT^A01", pid("S1"), pv1("4B^^12", "V1"))
	bed := f.stay("S1", clinical.Active)

	const oxygen = "on_oxygen^^urn:vigil:measure"
	f.result("S1", "N1", obx(oxygen, "2L NC", "", "F"))
	awaitChart(f.Ward, bed, "on_oxygen=true", "oxygen_flow=2", "oxygen_device=nasal_cannula")
	f.result("S1", "N1", obx(oxygen, "RA", "", "C"))
	awaitChart(f.Ward, bed, "on_oxygen=false")

	assert.Contains(t, f.result("S1", "L1", obx("2345-7^Glucose^LN", "20", "mg/dL", "F"), "SPM|1|||CSF"), "another specimen")
	f.result("S1", "L2", obx("2823-3^Potassium^LN", "7.4", "mmol/L", "F"), "SPM|1|||GOLD")
	assert.Contains(t, f.Pager("nurse in charge").Expect(bed).Summary, "7.4", "a dangerous value in a specimen that is not understood")
	f.Pager("registrar").Expect(bed)
	awaitChart(f.Ward, bed, "on_oxygen=false")
	mapped := f.Send(auth.Operator, "PUT /api/v1/codes", `{"sender": "PAS@MAIN", "system": "LN", "code": "2823-3 (GOLD)", "measure": "potassium"}`)
	require.Equal(t, http.StatusOK, mapped.Status)
	awaitChart(f.Ward, bed, "on_oxygen=false", "potassium=7.4")
	bed.AwaitScoring()
	f.IgnorePages(func(page pager.Page) bool { return strings.Contains(page.Summary, "7.4") })

	other := f.Admit("4B-13")
	pressure := api.NewReading{Measure: "blood_pressure", Measurement: api.Measurement{Value: "124/78 (93)"}}
	receipt := other.Record(pressure, wardtest.Reading(clinical.GCSTotal, "15/15"))
	assert.Equal(t, api.Receipt{Accepted: 4, Items: receipt.Items}, receipt)
	awaitChart(f.Ward, other, "systolic_bp=124", "gcs_total=15", "diastolic_bp=78", "map=93")
}
