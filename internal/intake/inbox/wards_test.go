package inbox_test

import (
	"fmt"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/vigil-health/vigil/internal/format/hl7"
	"github.com/vigil-health/vigil/internal/intake/inbox"
	"github.com/vigil-health/vigil/internal/platform/auth"
	"github.com/vigil-health/vigil/internal/platform/policies"
	"github.com/vigil-health/vigil/internal/platform/postgres"
	"github.com/vigil-health/vigil/internal/platform/wards"
	"github.com/vigil-health/vigil/internal/policy"
	"github.com/vigil-health/vigil/internal/testkit/scoringtest"
)

func (h *hospital) under(yaml string) {
	own, err := policy.Parse(yaml)
	require.NoError(h.t, err)
	h.Intake.Policy = policies.NewLive(own)
	h.inbox = inbox.New(h.DB, h.Intake)
}

func TestPatientsFollowTheirWardsNewName(t *testing.T) {
	h := open(t)
	h.tell("S1", "A01 -50h V1 itu^^1", "A21 -1h V1 ITU^^1")
	h.tell("S2", "A01 08:00 V2 ITU^^2", "A03 09:00 V2 ITU^^2")
	h.under("wards: {ICU: {also: [ITU]}}")
	require.NoError(t, h.Intake.FollowWardNames(t.Context(), h.DB))
	assert.Equal(t, "V1 active ICU-1", h.stays("S1"))
	assert.Len(t, h.texts("SELECT id::text FROM encounters WHERE off_ward_until IS NOT NULL"), 1, "the leave goes on")

	h.tell("S1", "A22 -1m V1 -", "A01 -50h V1 ITU^^1")
	h.tell("S2", "A03 09:30 V2 ITU^^2")
	require.NoError(t, h.Intake.FollowWardNames(t.Context(), h.DB))
	assert.Equal(t, []string{"itu", "itu", "ICU"}, h.texts("SELECT ward FROM encounter_moves ORDER BY at"), "nobody is moved again")
}

func TestAPolicyCannotMakeOneWardOfTwoSites(t *testing.T) {
	h := open(t)
	h.tell("S1", "A01 08:00 V1 7A^^1^NORTH")
	h.tell("S2", "A01 08:00 V2 7A^^1^SOUTH")
	check := func(yaml string) error {
		next, err := policy.Parse(yaml)
		require.NoError(t, err)
		return wards.CheckSites(t.Context(), h.DB, policy.Default(), next)
	}
	const refusal = `the patients now on "7A" were sent from NORTH; name the ward at South "7A (South)"`
	assert.ErrorContains(t, check("{sites: {South: {}}, wards: {7A: {site: South}}}"), refusal)
	assert.ErrorContains(t, check("{sites: {South: {}, NORTH: {}}, wards: {Cedar: {site: South, also: [7A]}}}"), refusal)
	assert.NoError(t, check("{sites: {South: {also: [NORTH]}}, wards: {7A: {site: South}}}"), "the two codes are one site's")
	assert.NoError(t, check("{sites: {Main: {}}, wards: {7A: {site: Main}}}"), "Main may be what the feed calls NORTH")
	h.tell("S1", "A03 09:00 V1 7A^^1^NORTH")
	assert.NoError(t, check("{sites: {South: {}}, wards: {7A: {site: South}}}"))
}

func TestATimeWithoutAnOffsetIsTheSites(t *testing.T) {
	h := open(t)
	h.under(`
time_zone: Europe/Paris
sites: {South: {time_zone: America/New_York}, East: {time_zone: Asia/Tokyo}}
wards: {9C: {site: South}}`)
	h.Do(func(tx *postgres.Tx) error {
		return h.inbox.SaveSender(t.Context(), tx, auth.Vigil, inbox.Sender{Name: "PAS@OWN", TimeZone: "Asia/Kolkata"})
	})
	for i, test := range []struct{ facility, sentOffset, place, want string }{
		{"MAIN", "", "7A^^1^south", "17:00"},
		{"MAIN", "", "9c^^1", "17:00"},
		{"MAIN", "", "4B^^1", "11:00"},
		{"EAST", "", "9C^^1^SOUTH", "03:00"},
		{"OWN", "", "9C^^1^SOUTH", "06:30"},
		{"MAIN", "+0200", "9C^^1^SOUTH", "10:00"},
	} {
		mrn := fmt.Sprint("Z", i)
		event, body := adt(mrn, "A01 202601151200 V1 "+test.place)
		message := fmt.Sprintf("MSH|^~\\&|PAS|%s|||202601151200%s||%s|%d|P|2.5.1\r%s", test.facility, test.sentOffset, event, i, body)
		require.NoError(t, h.inbox.ReceiveHL7(t.Context(), hl7.Frame{Data: []byte(message)}).Verdict.Refusal)
		assert.Equal(t, []string{test.want}, h.texts(fmt.Sprintf("SELECT to_char(e.admitted_at AT TIME ZONE 'UTC', 'HH24:MI')"+ofPatient, mrn)), test)
	}
}

func TestAResultThatIsNotScoredIsJudgedByItsWardsLimits(t *testing.T) {
	h := admitted(t)
	h.under("wards: {Renal: {rules: {thresholds: {potassium: {critical_high: 7.5}}}}}")
	unreadable := func() []string { return h.texts("SELECT ward FROM alerts WHERE rule = 'unreadable_result'") }
	h.result("L1", obx("2823-3^^LN", "6.9", "mmol/L", "HH", "F"))
	assert.Empty(t, unreadable(), "on 4B the scorers page for it")
	h.Do(func(tx *postgres.Tx) error {
		return h.Intake.Transfer(t.Context(), tx, scoringtest.Physician, h.stay.ID, "renal", "1", time.Time{})
	})
	h.result("L2", obx("2823-3^^LN", "7.0", "mmol/L", "HH", "F"))
	assert.Equal(t, []string{"Renal"}, unreadable(), "here only the laboratory calls it critical")
}
