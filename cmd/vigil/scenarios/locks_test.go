package scenarios_test

import (
	"crypto/tls"
	"fmt"
	"net/http"
	"sync"
	"testing"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/vigil-health/vigil/internal/clinical"
	"github.com/vigil-health/vigil/internal/format/hl7"
	"github.com/vigil-health/vigil/internal/platform/auth"
	"github.com/vigil-health/vigil/internal/platform/tlsconfig"
	"github.com/vigil-health/vigil/internal/testkit/testenv"
	"github.com/vigil-health/vigil/internal/testkit/wardtest"
)

// holdLock is someone at a SQL prompt who has not committed.
func holdLock(t *testing.T, ward *wardtest.Ward, statement string) pgx.Tx {
	lock, err := ward.DB.Begin(t.Context())
	require.NoError(t, err)
	t.Cleanup(func() { _ = lock.Rollback(t.Context()) })
	_, err = lock.Exec(t.Context(), "SET LOCAL idle_in_transaction_session_timeout = 0; "+statement)
	require.NoError(t, err)
	return lock
}

func awaitLockWaiters(ward *wardtest.Ward, least int) {
	testenv.Eventually(ward.T, func() error {
		waiting := ward.Count("SELECT count(*) FROM pg_stat_activity WHERE datname = current_database() AND wait_event_type = 'Lock'")
		return testenv.Unless(waiting >= least, "only %d connections wait for a lock", waiting)
	})
}

// connectAgain is another connection of the feed's sender.
func (f *feed) connectAgain() *feed {
	files := tlsconfig.Files{CA: f.Settings["MLLP_CA"], Cert: f.Settings["MLLP_CERT"], Key: f.Settings["MLLP_KEY"]}
	security, err := files.Client()
	require.NoError(f.T, err)
	conn, err := (&tls.Dialer{Config: security}).DialContext(f.T.Context(), "tcp", f.Settings["MLLP_LISTEN"])
	require.NoError(f.T, err)
	f.T.Cleanup(func() { _ = conn.Close() })
	return &feed{Ward: f.Ward, conn: conn, replies: hl7.NewFramer(conn), then: f.then}
}

func (f *feed) pulseMessage(mrn string, pulse int) string {
	order := fmt.Sprintf("OBR|1||M%d|panel|||%s", pulse, f.then)
	return f.compose("ORU^R01", pid(mrn), order, obx("8867-4^^LN", fmt.Sprint(pulse), "/min", "F"))
}

func pulseBody(pulse int) string {
	return fmt.Sprintf(`{"observations": [{"measure": "heart_rate", "value": %d}]}`, pulse)
}

func pulseResource(bed *wardtest.Bed, pulse int) string {
	return fhirReading("Patient/"+bed.Patient.ID.String(), "final", "8867-4", float64(pulse), "/min", time.Now())
}

func TestOneLockedPatientStopsNobodyElse(t *testing.T) {
	t.Parallel()
	f := openFeed(t)
	f.send("AA", "ADT^A01", pid("STUCK"), pv1("4B^^11", "V1"))
	f.send("AA", "ADT^A01", pid("FREE"), pv1("4B^^12", "V2"))
	stuck := f.stay("STUCK", clinical.Active)
	free := f.stay("FREE", clinical.Active)
	lock := holdLock(t, f.Ward, "SELECT FROM encounters e JOIN patients p ON p.id = e.patient_id WHERE p.mrn = 'STUCK' FOR UPDATE")

	var waiting sync.WaitGroup
	expectRetryLater := func(role auth.Role, route, body string) {
		waiting.Go(func() {
			answer := f.Send(role, route, body)
			assert.Equal(t, http.StatusServiceUnavailable, answer.Status, route)
			assert.NotEmpty(t, answer.Header.Get("Retry-After"), route)
			assert.Contains(t, answer.Body, "locked", route)
		})
	}
	for pulse := 60; pulse < 74; pulse++ {
		expectRetryLater(auth.Nurse, "POST /api/v1"+stuck.Path+"/observations", pulseBody(pulse))
		expectRetryLater(auth.Nurse, "POST /api/v1"+stuck.Path+"/transfer", `{"ward": "5C", "bed": "1"}`)
		expectRetryLater(auth.Device, "POST /fhir/Observation", pulseResource(stuck, pulse))
		expectRetryLater(auth.Device, "POST /fhir", fhirBundle("transaction", pulseResource(stuck, pulse)))
		engine := f.connectAgain()
		waiting.Go(func() { assert.Regexp(t, `^AR\|.*locked`, engine.exchange(engine.pulseMessage("STUCK", pulse))) })
	}
	awaitLockWaiters(f.Ward, 4)

	assert.Regexp(t, `^AA\|`, f.exchange(f.pulseMessage("FREE", 80)))
	assert.Equal(t, http.StatusCreated, f.Send(auth.Device, "POST /fhir/Observation", pulseResource(free, 81)).Status)
	mixed := f.Send(auth.Device, "POST /fhir", fhirBundle("batch", pulseResource(stuck, 82), pulseResource(free, 82)))
	assert.Regexp(t, "503 Service.*201 Created", mixed.Body)
	assert.NotEmpty(t, mixed.Header.Get("Retry-After"))
	free.Record(wardtest.Pulse(140))
	f.Pager("nurse in charge").Expect(free)
	free.Acknowledge()

	waiting.Wait()
	require.NoError(t, lock.Rollback(t.Context()))
	assert.Zero(t, f.Count("SELECT count(*) FROM observations WHERE encounter_id = '"+stuck.ID.String()+"'"))
	assert.Zero(t, f.Count("SELECT count(*) FROM inbound_messages WHERE status <> 'applied'"))
	assert.Regexp(t, `^AA\|`, f.exchange(f.pulseMessage("STUCK", 60)))
}

func TestStuckReadsStopNeitherIntakeNorAnswers(t *testing.T) {
	t.Parallel()
	ward := wardtest.Start(t)
	lock := holdLock(t, ward, "LOCK TABLE sender_codes")
	const readers, connections = 16, 6
	answers := make(chan wardtest.Response, readers)
	for range readers {
		go func() { answers <- ward.Send(auth.Operator, "GET /api/v1/codes", "") }()
	}
	awaitLockWaiters(ward, connections)

	byLink := ward.Admit("4B-12")
	byAPI := ward.Admit("4B-13")
	byLink.Record(wardtest.Pulse(140))
	byAPI.Record(wardtest.Pulse(140))
	link := ward.Pager("nurse in charge").Expect(byLink).Link
	pressed := wardtest.Fetch(t, http.MethodPost, link, "answer=acknowledge", "Content-Type", "application/x-www-form-urlencoded")
	assert.Contains(t, pressed.Body, "Acknowledged by")
	page := ward.Pager("nurse in charge").Expect(byAPI)
	assert.Equal(t, http.StatusOK, ward.Send(auth.Physician, "POST /api/v1/pages/"+page.ID.String()+"/acknowledge", "").Status)
	assert.Empty(t, answers, "the readers still wait")

	require.NoError(t, lock.Rollback(t.Context()))
	for range readers {
		assert.Equal(t, http.StatusOK, (<-answers).Status)
	}
}
