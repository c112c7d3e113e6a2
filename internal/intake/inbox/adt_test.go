package inbox_test

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/google/uuid"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/vigil-health/vigil/internal/clinical"
	"github.com/vigil-health/vigil/internal/format/hl7"
	"github.com/vigil-health/vigil/internal/platform/postgres"
	"github.com/vigil-health/vigil/internal/testkit/scoringtest"
)

// adt writes the body of a message from words such as "A02 11:00 V1 ICU^^2 entered=12:00". A time is of two days ago, unless it
// is a duration from now or as HL7 writes it. A dash leaves a word out.
func adt(mrn, words string) (event, body string) {
	when := func(text string) string {
		if span, err := time.ParseDuration(text); err == nil {
			return stamp(time.Now().Add(span))
		}
		day := time.Now().UTC().AddDate(0, 0, -2).Format("20060102")
		switch {
		case text == "day":
			return day
		case strings.Contains(text, ":"):
			return day + strings.ReplaceAll(text, ":", "") + "+0000"
		default:
			return text
		}
	}
	fields := strings.Fields(words)
	given := map[string]string{"class": "I", "born": "19580314", "entered": fields[1]}
	for i, field := range fields {
		if field == "-" {
			fields[i] = ""
		}
		if name, value, isNamed := strings.Cut(field, "="); isNamed {
			given[name] = value
		}
	}
	pv1 := make([]string, 46)
	pv1[0] = "PV1"
	pv1[2] = given["class"]
	pv1[3] = fields[3]
	pv1[19] = fields[2]
	pv1[44] = when(given["admitted"])
	pv1[45] = when(given["left"])
	segments := []string{
		fmt.Sprintf("EVN|%s|%s||||%s", fields[0], when(strings.TrimSuffix(given["entered"], "-")), when(fields[1])),
		fmt.Sprintf("PID|1||%s||Synthetic||%s", mrn, given["born"]),
	}
	if given["was"] != "" {
		segments = append(segments, "MRG|"+mrn+"||||"+given["was"])
	}
	return "ADT^" + fields[0], strings.Join(append(segments, strings.Join(pv1, "|")), "\r")
}

// deliver sends a body under a new control id and MSH-7.
func (h *hospital) deliver(event, body string) {
	h.t.Helper()
	message := fmt.Sprintf("MSH|^~\\&|PAS|MAIN|||%s||%s|%s|P|2.5.1\r%s", stamp(time.Now()), event, uuid.NewString()[:18], body)
	require.NoError(h.t, h.inbox.ReceiveHL7(h.t.Context(), hl7.Frame{Data: []byte(message)}).Verdict.Refusal, message)
}

func (h *hospital) tell(mrn string, messages ...string) {
	h.t.Helper()
	for _, words := range messages {
		h.deliver(adt(mrn, words))
	}
}

const ofPatient = " FROM encounters e JOIN patients p ON p.id = e.patient_id WHERE e.status <> 'cancelled' AND p.mrn = '%s' ORDER BY e.admitted_at"

func (h *hospital) stays(mrn string) string {
	return strings.Join(h.texts(fmt.Sprintf("SELECT concat_ws(' ', nullif(e.visit, ''), e.status, e.ward || '-' || e.bed)"+ofPatient, mrn)), ", ")
}

func (h *hospital) live(mrn string) uuid.UUID {
	h.t.Helper()
	ids := h.texts("SELECT e.id::text FROM encounters e JOIN patients p ON p.id = e.patient_id WHERE e.status = 'active' AND p.mrn = '" + mrn + "'")
	require.Len(h.t, ids, 1, mrn)
	return uuid.MustParse(ids[0])
}

// collapse has a patient paged about, and gives the episode.
func (h *hospital) collapse(mrn string) string {
	h.t.Helper()
	h.deliver("ORU^R01", "PID|1||"+mrn+"\rOBR|1||M1|panel|||"+stamp(time.Now())+"\r"+obx("8867-4^^LN", "165", "/min", "", "F"))
	if h.stay.ID == uuid.Nil {
		h.stay = h.Admit("spare")
	}
	h.stay.ID = h.live(mrn)
	h.stay.Score()
	episodes := h.texts(fmt.Sprintf("SELECT id::text FROM episodes WHERE closed_at IS NULL AND subject_id = '%s'", h.stay.ID))
	require.Len(h.t, episodes, 1)
	return episodes[0]
}

func (h *hospital) openEpisodes() []string {
	return h.texts("SELECT id::text FROM episodes WHERE closed_at IS NULL")
}

func TestADTComesToTheSameInAnyOrderAndSentTwice(t *testing.T) {
	h := open(t)
	random := rand.New(rand.NewPCG(1, 2))
	patients := 0
	for name, test := range map[string]struct{ messages, want string }{
		"transfers":                      {"A01 08:00 V1 4B^^1; A02 09:00 V1 5C^^3; A02 11:00 V1 ICU^^2", "V1 active ICU-2"},
		"an emergency visit":             {"A04 07:00 E1 ED^^7 class=E; A01 10:00 V1 4B^^1; A03 10:05 E1 ED^^7 class=E", "V1 active 4B-1"},
		"one that is never closed":       {"A04 07:00 E1 ED^^7 class=E; A01 10:00 V1 4B^^1; A03 15:00 V1 4B^^1", "V1 discharged 4B-1"},
		"admitted as of the door":        {"A04 07:00 V1 ED^^7 class=E admitted=07:00; A02 08:00 V1 ED^^9; A01 10:00 V1 4B^^1 admitted=07:00", "V1 active 4B-1"},
		"an A01 sent again later":        {"A01 08:00 V1 4B^^1 admitted=08:00; A02 09:00 V1 ICU^^2; A01 12:00 V1 4B^^1 admitted=08:00", "V1 active ICU-2"},
		"a cancelled discharge":          {"A01 08:00 V1 4B^^1; A03 10:00 V1 4B^^1; A13 10:10 V1 4B^^2", "V1 active 4B-2"},
		"an A13 dated as its A03":        {"A01 08:00 V1 4B^^1; A03 10:00 V1 4B^^1; A13 10:00 V1 4B^^1", "V1 active 4B-1"},
		"discharged again, dated back":   {"A01 08:00 V1 4B^^1; A03 10:00 V1 4B^^1; A13 10:10 V1 4B^^1; A03 09:50 V1 4B^^1 entered=10:15", "V1 discharged 4B-1"},
		"a discharge entered late":       {"A01 08:00 V1 4B^^1; A08 11:00 V1 4B^^1; A03 - V1 4B^^1 left=10:00 entered=12:00", "V1 discharged 4B-1"},
		"a discharge with only a date":   {"A01 08:00 V1 4B^^1; A02 11:00 V1 5C^^3; A03 day V1 5C^^3", "V1 discharged 5C-3"},
		"a cancelled transfer":           {"A01 08:00 V1 4B^^1; A02 09:00 V1 ICU^^2; A12 09:00 V1 4B^^1 entered=09:10", "V1 active 4B-1"},
		"a corrected transfer":           {"A01 08:00 V1 4B^^1; A02 09:00 V1 ICU^^2; A12 09:10 V1 4B^^1; A02 09:00 V1 ICU^^3 entered=09:12", "V1 active ICU-3"},
		"a cancelled admission":          {"A01 08:00 V1 4B^^1; A02 09:00 V1 5C^^3; A11 08:00 V1 5C^^3 entered=10:00", ""},
		"admitted again after an A11":    {"A01 08:00 V1 4B^^1; A11 09:00 V1 4B^^1; A01 10:00 V1 5C^^3", "V1 active 5C-3"},
		"two visits":                     {"A01 08:00 V1 4B^^1; A03 10:00 V1 4B^^1; A01 12:00 V2 5C^^3", "V1 discharged 4B-1, V2 active 5C-3"},
		"two with no numbers":            {"A01 08:00 - 4B^^1; A03 10:00 - 4B^^1; A01 12:00 - 5C^^3", "discharged 4B-1, active 5C-3"},
		"two that meet in one minute":    {"A01 08:00 - 4B^^1; A03 10:00 - 4B^^1; A01 10:00 - 5C^^3", "discharged 4B-1, active 5C-3"},
		"a readmission in error":         {"A01 08:00 V1 4B^^1; A03 10:00 V1 4B^^1; A01 11:00 V2 5C^^3; A11 11:30 V2 5C^^3; A13 11:40 V1 4B^^1", "V1 active 4B-1"},
		"an outpatient is admitted":      {"A04 08:00 V1 CLINIC class=O; A06 09:00 V1 4B^^3", "V1 active 4B-3"},
		"an inpatient is reclassified":   {"A01 08:00 V1 4B^^1; A07 09:00 V2 OBS^^1 class=O was=V1", "V2 active OBS-1"},
		"a visit changes its number":     {"A01 08:00 V1 4B^^1; A50 09:00 V2 4B^^1 was=V1; A03 10:00 V2 4B^^1", "V2 discharged 4B-1"},
		"events that change no stay":     {"A01 08:00 V1 4B^^1; A05 09:00 V2 5C^^1; A09 09:10 V1 XRAY; A20 09:20 V1 X; A31 09:30 V1 X", "V1 active 4B-1"},
		"a clinic's visit during a stay": {"A01 08:00 V1 4B^^1; A04 09:00 C1 EYE class=O; A03 09:30 C1 EYE class=O; A03 09:40 - EYE class=O", "V1 active 4B-1"},
	} {
		messages := strings.Split(test.messages, "; ")
		for round := range 3 {
			patients++
			mrn := fmt.Sprint("S", patients)
			switch round {
			case 1:
				slices.Reverse(messages)
			case 2:
				messages = slices.Concat(messages, messages)
				random.Shuffle(len(messages), func(a, b int) { messages[a], messages[b] = messages[b], messages[a] })
			}
			h.tell(mrn, messages...)
			assert.Equal(t, test.want, h.stays(mrn), "%s: %q", name, messages)
		}
	}
}

func TestLateADTStopsNoPage(t *testing.T) {
	h := open(t)
	var paged []string
	for i, test := range []struct{ before, after string }{
		{"A01 08:00 V1 4B^^1; A03 10:00 V1 4B^^1; A13 10:10 V1 4B^^1", "A03 10:00 V1 4B^^1; A03 10:00 V1 4B^^1 entered=-1s"},
		{"A01 08:00 V1 5C^^3; A02 11:00 V1 4B^^1", "A03 10:00 V1 5C^^3; A13 10:10 V1 5C^^3"},
		{"A01 12:00 V2 4B^^1", "A01 08:00 V1 5C^^3; A03 10:00 V1 5C^^3"},
		{"A01 12:00 - 4B^^1", "A03 10:00 - 5C^^3; A01 08:00 - 5C^^3; A11 10:30 - 5C^^3"},
		{"A01 12:00 - 4B^^1", "A01 08:00 V1 5C^^3; A03 10:00 V1 5C^^3"},
		{"A01 08:00 V1 5C^^3; A01 12:00 V2 4B^^1", "A03 10:00 V1 5C^^3; A02 - V1 7A^^1"},
		{"A01 08:00 - 5C^^3; A03 10:00 - 5C^^3; A02 11:00 - 4B^^1", "A13 10:10 - 5C^^3"},
	} {
		mrn := fmt.Sprint("S", i)
		h.tell(mrn, strings.Split(test.before, "; ")...)
		paged = append(paged, h.collapse(mrn))
		for words := range strings.SplitSeq(test.after, "; ") {
			h.tell(mrn, words)
			h.stay.Score()
			assert.Contains(t, h.stays(mrn), "active 4B-1", "%s, then %s", test.before, words)
			assert.ElementsMatch(t, paged, h.openEpisodes(), "%s, then %s", test.before, words)
		}
	}
}

func TestStaffAndFeedsShareOneOrder(t *testing.T) {
	h := open(t)
	move := func(ward string, ago time.Duration) {
		h.Do(func(tx *postgres.Tx) error {
			return h.Intake.Transfer(t.Context(), tx, scoringtest.Physician, h.live("S1"), ward, "1", time.Now().Add(-ago))
		})
	}
	h.tell("S1", "A01 -5h V1 4B^^1")
	move("ICU", time.Hour)
	h.tell("S1", "A02 -2h V1 5C^^3")
	move("7A", 3*time.Hour)
	assert.Equal(t, "V1 active ICU-1", h.stays("S1"))
	move("7A", 0)
	h.tell("S1", "A02 0s V1 5C^^4")
	assert.Equal(t, "V1 active 5C-4", h.stays("S1"), "a time that is cut to the second")
	h.Do(func(tx *postgres.Tx) error {
		return h.Intake.Discharge(t.Context(), tx, scoringtest.Physician, h.live("S1"), clinical.WentHome, time.Now().Add(-30*time.Minute))
	})
	h.tell("S1", "A02 -10m V1 5C^^4", "A13 -5m V1 5C^^4")
	assert.Equal(t, "V1 discharged 5C-4", h.stays("S1"))
}

func TestAClockThatRunsAheadHoldsNobodyInABed(t *testing.T) {
	h := open(t)
	h.tell("S1", "A01 -5h V1 4B^^1", "A02 2h V1 ICU^^2", "A02 1h V1 5C^^3")
	assert.Equal(t, "V1 active ICU-2", h.stays("S1"))
	h.tell("S1", "A02 2s V1 7A^^1")
	assert.Equal(t, "V1 active 7A-1", h.stays("S1"))
}

func TestAStayWithOnlyItsRowAndMovesIsOrderedToo(t *testing.T) {
	h := open(t)
	h.tell("S1", "A01 02:00 V0 5C^^3", "A03 04:00 V0 5C^^3", "A01 08:00 V1 4B^^1", "A03 09:00 V1 4B^^1", "A13 09:10 V1 4B^^1", "A02 11:00 V1 ICU^^2")
	_, err := h.DB.Exec(t.Context(), "DELETE FROM stay_events")
	require.NoError(t, err)
	h.tell("S1", "A02 10:00 V1 7A^^1", "A03 12:00 V1 ICU^^2", "A01 02:00 V0 5C^^3")
	assert.Equal(t, "V0 discharged 5C-3, V1 active ICU-2", h.stays("S1"))
	h.tell("S1", "A03 2s V1 ICU^^2")
	assert.Equal(t, "V0 discharged 5C-3, V1 discharged ICU-2", h.stays("S1"))
}

func TestALateMessagePutsBackNoBirthDate(t *testing.T) {
	h := open(t)
	h.tell("S1", "A31 11:00 - - born=20200101", "A01 08:00 V1 4B^^1", "A08 10:00 V1 4B^^1 born=19990101")
	assert.Equal(t, []string{"2020-01-01"}, h.texts("SELECT birth_date::text FROM patients"))
	h.deliver("ADT^A47", "PID|1||S2\rMRG|S1")
	assert.Equal(t, "V1 active 4B-1", h.stays("S2"))
	assert.Equal(t, []string{"2020-01-01"}, h.texts("SELECT birth_date::text FROM patients WHERE mrn = 'S2'"))
}

func TestALeaveOfAbsencePausesRoundsForALimitedTime(t *testing.T) {
	h := open(t)
	hoursAway := func() []string {
		return h.texts("SELECT coalesce(round(extract(epoch FROM off_ward_until - now()) / 3600), 0)::text FROM encounters")
	}
	h.tell("S1", "A01 -50h V1 4B^^1", "A21 -40h V1 4B^^1", "A22 -2h V1 4B^^1", "A21 -3h V1 4B^^1")
	assert.Equal(t, []string{"0"}, hoursAway())
	h.tell("S1", "A21 -1h V1 4B^^1", "A22 -90m V1 4B^^1")
	assert.Equal(t, []string{"3"}, hoursAway())
	h.tell("S1", "A22 -1m V1 4B^^1")
	assert.Equal(t, []string{"0"}, hoursAway())
}

func TestTwoSitesWardsStayTwo(t *testing.T) {
	h := open(t)
	h.tell("S1", "A01 08:00 V1 7A^^1^NORTH")
	h.tell("S2", "A01 08:00 V2 7A^^1^SOUTH")
	h.tell("S3", "A01 08:00 V3 7A^^2^North")
	assert.Equal(t, []string{"7A", "7A (SOUTH)", "7A"}, h.texts("SELECT ward FROM encounters ORDER BY id"))
}

func TestADTThatCannotBeCarriedOutIsToldToTheOperator(t *testing.T) {
	h := open(t)
	_, admission := adt("S1", "A01 08:00 V1 4B^^1")
	h.deliver("ADT", admission)
	assert.Equal(t, "V1 active 4B-1", h.stays("S1"), "EVN-1 has the trigger")
	h.deliver("ADT^A45", "PID|1||S3\rMRG|S4")
	assert.Empty(t, h.calls())
	h.deliver("ADT^A45", "PID|1||S2\rMRG|S1||||V1")
	h.deliver("ADT", "PID|1||S5")
	assert.Equal(t, []string{"operator", "operator"}, h.calls())
	assert.Equal(t, "V1 active 4B-1", h.stays("S1"))
}

func TestEveryMergeKeepsTheStayAndItsPages(t *testing.T) {
	h := open(t)
	for _, trigger := range []string{"A18", "A30", "A36", "A47"} {
		h.tell("OLD"+trigger, "A01 08:00 V1 4B^^1")
		episode := h.collapse("OLD" + trigger)
		h.deliver("ADT^"+trigger, "PID|1||"+trigger+"\rMRG|OLD"+trigger)
		h.tell("OLD"+trigger, "A02 09:00 V1 ICU^^2")
		h.tell(trigger, "A42 10:00 V2 ICU^^2 was=V1")
		assert.Equal(t, "V2 active ICU-2", h.stays(trigger))
		assert.Contains(t, h.openEpisodes(), episode)
	}
}

func TestAMergeIntoARecordWhoseOldVisitIsStillOpen(t *testing.T) {
	h := open(t)
	h.tell("S1", "A01 -200h V1 4B^^1")
	h.tell("S2", "A04 -2h E1 ED^^7 class=E")
	h.deliver("ADT^A40", "PID|1||S1\rMRG|S2")
	assert.Equal(t, "E1 active ED-7", h.stays("S1"))
	episode := h.collapse("S1")
	h.tell("S1", "A03 -150h V1 4B^^1")
	assert.Equal(t, "V1 discharged 4B-1, E1 active ED-7", h.stays("S1"))
	assert.Contains(t, h.openEpisodes(), episode)
	h.tell("S1", "A03 2s E1 ED^^7 class=E")
	assert.Equal(t, "V1 discharged 4B-1, E1 discharged ED-7", h.stays("S1"))
}

func TestAnInpatientsEmergencyVisitStopsNoPage(t *testing.T) {
	h := open(t)
	h.tell("S1", "A01 -50h V1 4B^^1")
	episode := h.collapse("S1")
	h.tell("S1", "A04 -3h E1 ED^^7 class=E", "A03 -1h E1 ED^^7 class=E")
	assert.Equal(t, "V1 active 4B-1, E1 discharged ED-7", h.stays("S1"))
	assert.Contains(t, h.openEpisodes(), episode)
}

func TestALeaveOrAReturnCanBeCancelled(t *testing.T) {
	h := open(t)
	isAway := func() []string {
		return h.texts("SELECT coalesce(off_ward_until > now(), false)::text FROM encounters")
	}
	h.tell("S1", "A01 -50h V1 4B^^1", "A21 -60m V1 4B^^1", "A22 -50m V1 4B^^1", "A53 -40m V1 4B^^1")
	assert.Equal(t, []string{"true"}, isAway())
	h.tell("S1", "A52 -30m V1 4B^^1")
	assert.Equal(t, []string{"false"}, isAway())
}

func TestAnotherVisitsEndLeavesAWatchedStayAndItsPages(t *testing.T) {
	h := open(t)
	var paged []string
	for i, test := range []struct{ admission, other string }{
		{"A01 -200h V1 4B^^1", "A01 -3h V2 DIAL^^2; A03 -1h V2 DIAL^^2"},
		{"A01 -200h V1 4B^^1", "A03 -1h V2 ICU^^2; A01 -100h V2 ICU^^2"},
		{"A04 -5h E1 4B^^1 class=E", "A04 -3h E2 ED^^2 class=E; A03 -1h E2 ED^^2 class=E"},
		{"A01 -5h - 4B^^1", "A04 -7h - ED^^2 class=E; A03 -4h - ED^^2 class=E"},
		{"A01 -5h V1 4B^^1", "A11 -4h - ED^^2 class=E"},
	} {
		mrn := fmt.Sprint("S", i)
		h.tell(mrn, test.admission)
		paged = append(paged, h.collapse(mrn))
		h.tell(mrn, strings.Split(test.other, "; ")...)
		assert.Contains(t, h.stays(mrn), "active 4B-1", test.other)
		assert.ElementsMatch(t, paged, h.openEpisodes(), test.other)
	}
}

func TestAVisitWhoseDischargeWasLostEndsWithTheNextUntilItShowsLife(t *testing.T) {
	h := open(t)
	for i, sign := range []string{"A02 -1m V1 4B^^1", "A22 -1m V1 4B^^1"} {
		mrn := fmt.Sprint("S", i)
		h.tell(mrn, "A01 -200h V1 4B^^1", "A01 -100h V2 ICU^^2")
		charted := h.live(mrn)
		h.tell(mrn, "A03 -1h V2 ICU^^2")
		assert.Equal(t, "V2 discharged ICU-2", h.stays(mrn))
		h.tell(mrn, sign)
		assert.Equal(t, "V1 active 4B-1, V2 discharged ICU-2", h.stays(mrn))
		assert.Equal(t, charted, h.live(mrn), "the chart goes on")
	}
}
