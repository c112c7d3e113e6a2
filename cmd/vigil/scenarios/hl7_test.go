package scenarios_test

import (
	"crypto/tls"
	"fmt"
	"net"
	"net/http"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/vigil-health/vigil/internal/clinical"
	"github.com/vigil-health/vigil/internal/format/hl7"
	"github.com/vigil-health/vigil/internal/intake/inbox"
	"github.com/vigil-health/vigil/internal/paging/pager"
	"github.com/vigil-health/vigil/internal/platform/auth"
	"github.com/vigil-health/vigil/internal/testkit/testenv"
	"github.com/vigil-health/vigil/internal/testkit/wardtest"
	"github.com/vigil-health/vigil/internal/web/api"
)

// feed is a hospital system's MLLP connection.
type feed struct {
	*wardtest.Ward
	conn    net.Conn
	replies *hl7.Framer
	sent    int
	// then is a clinical time shortly before the test, as HL7 writes it.
	then string
}

func openFeed(t *testing.T, options ...wardtest.Option) *feed {
	files := testenv.Certificate(t)
	f := &feed{then: time.Now().Add(-10 * time.Minute).Format("20060102150405-0700")}
	f.Ward = wardtest.Start(t, append(options, func(w *wardtest.Ward) {
		wardtest.With(wardtest.Settings{"MLLP_LISTEN": w.FreeAddress(), "MLLP_CA": files.CA, "MLLP_CERT": files.Cert, "MLLP_KEY": files.Key})(w)
	})...)
	security, err := files.Client()
	require.NoError(t, err)
	f.conn, err = tls.Dial("tcp", f.Settings["MLLP_LISTEN"], security)
	require.NoError(t, err)
	t.Cleanup(func() { _ = f.conn.Close() })
	f.replies = hl7.NewFramer(f.conn)
	return f
}

func (f *feed) compose(event string, segments ...string) string {
	f.sent++
	return fmt.Sprintf("MSH|^~\\&|PAS|MAIN|VIGIL||%s||%s|%d|P|2.5.1\r%s", f.then, event, f.sent, strings.Join(segments, "\r"))
}

// exchange returns the reply from MSA on.
func (f *feed) exchange(message string) string {
	f.T.Helper()
	require.NoError(f.T, f.conn.SetDeadline(time.Now().Add(testenv.Timeout)))
	_, err := f.conn.Write(hl7.Framed([]byte(message)))
	require.NoError(f.T, err)
	reply, err := f.replies.Next()
	require.NoError(f.T, err)
	_, acknowledgement, _ := strings.Cut(string(reply.Data), "MSA|")
	return acknowledgement
}

func (f *feed) send(code, event string, segments ...string) string {
	f.T.Helper()
	reply := f.exchange(f.compose(event, segments...))
	require.True(f.T, strings.HasPrefix(reply, fmt.Sprint(code, "|", f.sent)), "%s got %q", event, reply)
	return reply
}

func pid(mrn string) string { return "PID|1||" + mrn + "^^^HOSP^MR||Testperson^Synthetic||19580314" }

func pv1(place, visit string) string { return "PV1|1|I|" + place + strings.Repeat("|", 16) + visit }

func (f *feed) result(mrn, order string, rows ...string) string {
	f.T.Helper()
	return f.send("AA", "ORU^R01", append([]string{pid(mrn), "OBR|1||" + order + "|panel|||" + f.then}, rows...)...)
}

func obx(code, value, unit, status string) string {
	return fmt.Sprintf("OBX|1|NM|%s||%s|%s|||||%s", code, value, unit, status)
}

func (f *feed) stay(mrn string, status clinical.StayStatus) *wardtest.Bed {
	f.T.Helper()
	stays := wardtest.All[api.Encounter](f.Ward, "/encounters?mrn="+mrn+"&status="+string(status))
	require.Len(f.T, stays, 1)
	return f.Bed(stays[0])
}

func awaitChart(ward *wardtest.Ward, bed *wardtest.Bed, want ...string) {
	ward.T.Helper()
	testenv.Eventually(ward.T, func() error {
		var chart []string
		for _, reading := range wardtest.All[api.Reading](ward, bed.Path+"/observations") {
			chart = append(chart, fmt.Sprint(reading.Measure, "=", reading.Value))
		}
		return testenv.Unless(strings.Join(chart, " ") == strings.Join(want, " "), "the chart has %v, not %v", chart, want)
	})
}

func TestAStayToldInHL7(t *testing.T) {
	t.Parallel()
	var database *testenv.Link
	f := openFeed(t, wardtest.Through("POSTGRES", &database))
	f.send("AA", "ADT^A01", pid("S1"), pv1("4B^^12", "V1"))
	bed := f.stay("S1", clinical.Active)
	collapse := f.compose("ORU^R01", pid("S1"), "OBR|1||M1|panel|||"+f.then, obx("9279-1^^LN", "38", "/min", "F"), obx("8867-4^^LN", "134", "furlongs", "F"))
	for range 3 {
		assert.Regexp(t, `^AA\|2\|.*heart_rate`, f.exchange(collapse), "a row that cannot be read is reported, and the rest kept")
	}
	f.Pager("nurse in charge").Expect(bed)
	bed.Acknowledge()
	assert.Equal(t, 2, wardtest.All[api.InboundMessage](f.Ward, "/inbound-messages")[0].Repeats)

	lactate := func(value, status string) { f.result("S1", "L1", obx("2524-7^^LN", value, "mmol/L", status)) }
	lactate("1.1", "P")
	lactate("1.2", "F")
	lactate("1.3", "C")
	lactate("1.2", "F")
	awaitChart(f.Ward, bed, "respiratory_rate=38", "heart_rate=not_measurable", "lactate=1.3")
	lactate("1.3", "W")
	lactate("1.3", "C")
	awaitChart(f.Ward, bed, "respiratory_rate=38", "heart_rate=not_measurable")

	for minute, status := range []string{"W", "C"} {
		issued := time.Now().Add(time.Duration(minute-2) * time.Minute).Format("20060102150405-0700")
		f.send("AA", "ORU^R01", pid("S1"), "OBR|1||L1|panel|||"+f.then+strings.Repeat("|", 15)+issued, obx("2524-7^^LN", "1.3", "mmol/L", status))
	}
	awaitChart(f.Ward, bed, "respiratory_rate=38", "heart_rate=not_measurable", "lactate=1.3")

	f.send("AA", "ADT^A08", `PID|1||S1^^^HOSP^MR||||""`)
	f.send("AA", "ADT^A02", "PID|1||S1^^^HOSP^MR", pv1("7A^^3", "V1"))
	moved := f.stay("S1", clinical.Active)
	assert.Equal(t, []string{"7A-3", "Synthetic Testperson", ""}, []string{moved.Name, moved.Patient.Name, moved.Patient.BirthDate})
	f.send("AA", "ADT^A03", pid("S1"), pv1("CLINIC", "V2"))
	f.send("AA", "ADT^A03", pid("S1"), "PV1|1|O|CLINIC")
	f.stay("S1", clinical.Active)
	f.send("AA", "ADT^A03", pid("S1"), pv1("7A^^3", "V1"))
	f.stay("S1", clinical.Discharged)
	f.IgnorePages(func(page pager.Page) bool { return page.Ward != "4B" })
	f.send("AA", "ADT^A13", pid("S1"), pv1("7A^^4", "V1"))
	assert.Equal(t, "7A-4", f.stay("S1", clinical.Active).Name)
	f.send("AA", "ADT^A11", pid("S1"), pv1("7A^^4", "V1"))
	f.stay("S1", clinical.Cancelled)

	f.send("AR", "SIU^S12", pid("S1"))
	f.send("AE", "ORU^R01", obx("8867-4^^LN", "80", "/min", "F"))
	assert.Regexp(t, `^AE\|`, f.exchange("not HL7"))
	training := strings.Replace(f.compose("ADT^A04", pid("S2")), "|P|", "|T|", 1)
	assert.Regexp(t, `^AR\|`, f.exchange(training))
	assert.Len(t, wardtest.All[api.InboundMessage](f.Ward, "/inbound-messages?status=refused"), 4)
	wardtest.Call[inbox.Sender](f.Ward, auth.Operator, "PUT /senders", inbox.Sender{Name: "PAS@MAIN", AcceptTraining: true, Ack: "commit"})
	assert.Regexp(t, `^CA\|`, f.exchange(training))

	database.Cut()
	f.send("CE", "ADT^A01", pid("S3"), pv1("4B^^1", "V3"))
	database.Restore()

	stranger, err := testenv.Certificate(t).Client()
	require.NoError(t, err)
	stranger.InsecureSkipVerify = true
	conn, err := tls.Dial("tcp", f.Settings["MLLP_LISTEN"], stranger)
	require.NoError(t, err)
	defer conn.Close()
	_, err = conn.Read(make([]byte, 1))
	assert.ErrorContains(t, err, "tls:")
}

func TestEarlyAndUnmappedResultsAreHeld(t *testing.T) {
	t.Parallel()
	f := openFeed(t)
	assert.Contains(t, f.result("S1", "L1", obx("2823-3^^LN", "7.2", "mmol/L", "F"), obx("CR^Creatinine^LOCAL", "88.4", "UMOLL", "F")), "not admitted")
	stray := f.ExpectPage("about the stray result", func(page pager.Page) bool { return page.Recipient == "duty doctor" })
	held := wardtest.All[api.InboundMessage](f.Ward, "/inbound-messages?status=held")
	require.Len(t, held, 1)
	assert.Contains(t, stray.Response, held[0].ID.String())
	assert.Contains(t, wardtest.Call[api.InboundContent](f.Ward, auth.Physician, "GET /inbound-messages/"+held[0].ID.String(), struct{}{}).Text, pid("S1"))

	// Admitted through the API, under the bare record number.
	bed := f.Admit("4B-12", func(admission *api.Admission) { admission.Patient.MRN = "S1" })
	f.Pager("nurse in charge").Expect(bed)
	awaitChart(f.Ward, bed, "potassium=7.2")
	assert.Equal(t, 1, f.Count("SELECT count(*) FROM episodes WHERE closed_at IS NULL"), "the duty doctor's page ends")

	unmapped := wardtest.All[api.SenderCode](f.Ward, "/codes?unmapped=true")
	require.Len(t, unmapped, 1)
	assert.Equal(t, "PAS@MAIN LOCAL CR Creatinine 1", fmt.Sprint(unmapped[0].Sender, " ", unmapped[0].System, " ", unmapped[0].Code, " ", unmapped[0].Label, " ", unmapped[0].Seen))
	assert.Equal(t, http.StatusUnprocessableEntity, f.Send(auth.Operator, "PUT /api/v1/codes", `{"sender": "PAS@MAIN", "system": "LOCAL", "code": "CR", "measure": "creatine"}`).Status)
	wardtest.Call[api.SenderCode](f.Ward, auth.Operator, "PUT /codes", inbox.Mapping{Sender: "PAS@MAIN", System: "LOCAL", Code: "CR", Measure: clinical.Creatinine})
	awaitChart(f.Ward, bed, "potassium=7.2", "creatinine=1")
	assert.Empty(t, wardtest.All[api.InboundMessage](f.Ward, "/inbound-messages?status=held"))
}

func TestMappingACodePagesAboutAHeldCriticalResult(t *testing.T) {
	t.Parallel()
	f := openFeed(t)
	f.result("S1", "L1", obx("2524-7^^LN", "1.1", "mmol/L", "F"), obx("K^Potassium^LOCAL", "7.2", "mmol/L", "F"))
	wardtest.Call[api.SenderCode](f.Ward, auth.Operator, "PUT /codes", inbox.Mapping{Sender: "PAS@MAIN", System: "LOCAL", Code: "K", Measure: clinical.Potassium})
	f.ExpectPage("about the stray result", func(page pager.Page) bool { return page.Recipient == "duty doctor" })
}

func TestAMessageThatWantsNoAnswerOutlastsAnOutage(t *testing.T) {
	t.Parallel()
	var database *testenv.Link
	f := openFeed(t, wardtest.Through("POSTGRES", &database))
	database.Cut()
	unanswered := strings.Replace(f.compose("ADT^A01", pid("S1"), pv1("4B^^1", "V1")), "|2.5.1\r", "|2.5.1|||NE|NE\r", 1)
	_, err := f.conn.Write(hl7.Framed([]byte(unanswered)))
	require.NoError(t, err)
	testenv.Eventually(t, func() error {
		return testenv.Unless(strings.Contains(f.Vigil.Stderr.String(), "an HL7 message waits"), "the message has not been tried")
	})
	database.Restore()
	f.send("AA", "ADT^A08", pid("S1"))
	f.stay("S1", clinical.Active)
}

func TestMergesMoveTheChartAndMakeNoLoop(t *testing.T) {
	t.Parallel()
	f := openFeed(t)
	f.send("AA", "ADT^A01", pid("OLD"), pv1("4B^^1", "V1"))
	f.send("AA", "ADT^A01", pid("NEW"), pv1("4B^^2", "V2"))
	f.result("OLD", "M1", obx("8867-4^^LN", "95", "/min", "F"))
	merge := func(code, survivor, retired string) {
		f.send(code, "ADT^A40", pid(survivor), "MRG|"+retired+"^^^HOSP^MR")
	}
	merge("AE", "NEW", "NEW")
	merge("AA", "NEW", "OLD")
	merge("AA", "NEW", "OLD")
	merge("AE", "OLD", "NEW")
	f.ExpectPage("about the reversed merge", func(page pager.Page) bool { return page.Recipient == "operator" })

	f.result("OLD", "M2", obx("9279-1^^LN", "22", "/min", "F"))
	bed := f.stay("NEW", clinical.Active)
	awaitChart(f.Ward, bed, "heart_rate=95", "respiratory_rate=22")
	assert.Equal(t, 3, *bed.Scores().ByName[clinical.NEWS2].Total)
	folded := f.stay("NEW", clinical.Cancelled)
	for route, body := range map[string]string{
		"/observations": `{"observations": [{"measure": "heart_rate", "value": 72}]}`,
		"/concerns":     `{"reason": "looks grey"}`,
	} {
		refused := f.Send(auth.Nurse, "POST /api/v1"+folded.Path+route, body)
		assert.Contains(t, refused.Body, "the patient is in hospital as encounter "+bed.ID.String(), route)
	}

	f.result("NEW", "M1", obx("8867-4^^LN", "95", "/min", "W"))
	awaitChart(f.Ward, bed, "respiratory_rate=22")
}
