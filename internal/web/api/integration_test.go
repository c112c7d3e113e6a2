package api_test

import (
	"net/http"
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/vigil-health/vigil/internal/platform/auth"
)

func TestAnIntegrationChartsAsStaffDoAndCorrectsOnlyItsOwn(t *testing.T) {
	s := serve(t)
	stay := "/encounters/" + s.expect(http.StatusCreated, auth.Integration, "POST /encounters", admission("SYNTHETIC-1")).text("id")
	s.expect(http.StatusCreated, auth.Integration, "POST "+stay+"/observations", observations(`{"measure": "heart_rate", "value": 150}`))
	s.expect(http.StatusCreated, auth.Nurse, "POST "+stay+"/observations", observations(`{"measure": "spo2", "value": 80}`))
	assert.Equal(t, []string{"manual", "manual"}, s.column(stay+"/observations", "source"))

	nurses := "POST /observations/" + s.column(stay+"/observations?measure=spo2", "id")[0]
	s.expect(http.StatusForbidden, auth.Integration, nurses+"/amend", `{"value": 98, "reason": "mistyped"}`)
	s.expect(http.StatusForbidden, auth.Integration, nurses+"/withdraw", `{"reason": "mistyped"}`)
	own := "POST /observations/" + s.column(stay+"/observations?measure=heart_rate", "id")[0]
	amended := s.expect(http.StatusCreated, auth.Integration, own+"/amend", `{"value": 50, "reason": "mistyped"}`)
	s.expect(http.StatusOK, auth.Integration, "POST /observations/"+amended.text("id")+"/withdraw", `{"reason": "wrong patient"}`)
}

func TestAnIntegrationStatesFactsAndDecidesNothing(t *testing.T) {
	s := serve(t)
	stay := s.admit("SYNTHETIC-1")
	const pregnancy = `"pregnant": true, "ordered_by": "an imported file"`
	s.expect(http.StatusOK, auth.Integration, "PATCH "+stay+"/settings", "{"+pregnancy+"}")
	for _, order := range []string{
		`"spo2_scale": 2`, `"treatment_limits": ["comfort_care"]`, `"infection": "not_suspected"`, `"off_ward": true`, `"thresholds": {"heart_rate": {}}`,
	} {
		s.expect(http.StatusForbidden, auth.Integration, "PATCH "+stay+"/settings", "{"+pregnancy+","+order+"}")
	}
	s.expect(http.StatusForbidden, auth.Integration, "POST /encounters", `{"patient": {"mrn": "SYNTHETIC-2"}, "ward": "4B", "spo2_scale": 2}`)

	bundle := s.expect(http.StatusCreated, auth.Nurse, "POST "+stay+"/sepsis-bundles", `{}`)
	antibiotics := "PUT /sepsis-bundles/" + bundle.text("id") + "/elements/antibiotics"
	s.expect(http.StatusForbidden, auth.Integration, antibiotics, `{"status": "contraindicated", "reason": "allergy"}`)
	s.expect(http.StatusOK, auth.Integration, antibiotics, `{"status": "done"}`)
	s.expect(http.StatusOK, auth.Integration, antibiotics, `{"status": "not_done", "reason": "charted in error"}`)
}
