package board_test

import (
	"testing"
	"time"

	"github.com/stretchr/testify/assert"

	"github.com/vigil-health/vigil/internal/platform/auth"
	"github.com/vigil-health/vigil/internal/testkit/browsertest"
	"github.com/vigil-health/vigil/internal/testkit/charttest"
)

func TestOrdersShowWhileTheyAreInForce(t *testing.T) {
	t.Parallel()
	browser := browsertest.Open(t)
	s := openSite(t)
	stay := s.Admit("4B")
	stay.Record(charttest.Well + " creatinine=1; 5m creatinine=4.5")
	path := "/stays/" + stay.ID.String()
	s.enterAs(browser, "Physician", path)

	browser.Press("Turn off the rule behind: Acute kidney injury")
	browser.Fill("rules_off.$rule.reason", "On <dialysis>")
	browser.Fill("rules_off.$rule.until", inTwoHours())
	browser.Audit("rule-off")
	confirm(browser, "Turn off")
	browser.Sees("#orders", "Reason: On <dialysis>")
	assert.NotNil(t, stay.Alerts("aki")[0].EndedAt)

	browser.Press("Order a frequency")
	choose(browser, "30")
	browser.Fill("observe_every.until", inTwoHours())
	confirm(browser, "Order")
	browser.Sees("#orders", "Observations every 30 min")
	browser.Audit("orders")
	nurse := s.signIn("nurse", auth.Nurse)
	wall := s.rowsAt(nurse, "/wall")[0]
	assert.Contains(t, wall, "Obs every 30 min")
	assert.Contains(t, wall, "Rule off: Acute kidney injury")
	assert.NotContains(t, wall, "On &lt;dialysis", "a reason could name the patient")

	browser.Press("End the order")
	confirm(browser, "Confirm")
	browser.Until(`!document.getElementById("orders").innerText.includes("Observations")`)
	browser.Press("Turn on again")
	confirm(browser, "Confirm")
	browser.Until(`!document.getElementById("orders")`)

	ended := time.Now().Add(-time.Second).Format(time.RFC3339)
	s.exec(`UPDATE encounter_settings SET settings = settings ||
		'{"rules_off": {"aki": {"until": "` + ended + `"}}, "observe_every": {"minutes": 30, "until": "` + ended + `"}}'`)
	assert.NotRegexp(t, "Rule off|by order|orders in force", s.wordsAt(nurse, path))
}
