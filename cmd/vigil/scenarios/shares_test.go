package scenarios_test

import (
	"bufio"
	"fmt"
	"net"
	"net/http"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/vigil-health/vigil/internal/clinical"
	"github.com/vigil-health/vigil/internal/dev/footprint"
	"github.com/vigil-health/vigil/internal/format/hl7"
	"github.com/vigil-health/vigil/internal/platform/auth"
	"github.com/vigil-health/vigil/internal/testkit/memorytest"
	"github.com/vigil-health/vigil/internal/testkit/testenv"
	"github.com/vigil-health/vigil/internal/testkit/wardtest"
	"github.com/vigil-health/vigil/internal/web"
	"github.com/vigil-health/vigil/internal/web/api"
)

func connectTo(t *testing.T, address string) net.Conn {
	conn, err := new(net.Dialer).DialContext(t.Context(), "tcp", address)
	require.NoError(t, err)
	t.Cleanup(func() { _ = conn.Close() })
	return conn
}

func TestStalledBodiesAndIdleConnectionsShutNobodyOut(t *testing.T) {
	t.Parallel()
	f := openFeed(t)
	f.send("AA", "ADT^A01", pid("S1"), pv1("4B^^12", "V1"))
	bed := f.stay("S1", clinical.Active)

	t.Run("bodies", func(t *testing.T) {
		for range 300 {
			conn := connectTo(t, f.Settings["LISTEN"])
			_, err := fmt.Fprintf(conn, "POST /fhir HTTP/1.1\r\nHost: vigil\r\nAuthorization: Bearer %s\r\nContent-Length: %d\r\nExpect: 100-continue\r\n\r\n",
				f.As(auth.Device).Token, web.MaxBody)
			require.NoError(t, err)
			_, err = conn.Read(make([]byte, 1)) // Vigil has asked for the body
			require.NoError(t, err)
		}
		for _, role := range []auth.Role{auth.Nurse, auth.Device} {
			for _, padding := range []int{0, 1 << 20} {
				answer := f.Send(role, "POST /api/v1"+bed.Path+"/observations", pulseBody(70)+strings.Repeat(" ", padding))
				assert.Equal(t, http.StatusCreated, answer.Status)
			}
		}
	})

	t.Run("frames", func(t *testing.T) {
		note := "\rNTE|1||" + strings.Repeat("x", 200<<10)
		for range 24 { // as many as one sender has room for
			_, err := fmt.Fprint(f.connectAgain().conn, "\x0b", note)
			require.NoError(t, err)
		}
		testenv.Eventually(t, func() error {
			assert.Regexp(t, `^AA\|`, f.exchange(f.pulseMessage("S1", 73)+note))
			metrics := wardtest.Fetch(t, http.MethodGet, f.Vigil.Metrics, "").Body
			return testenv.Unless(!strings.Contains(metrics, `vigil_over_budget_total{budget="stalled"} 0`), "no stalled frame has lost its room")
		})
	})

	t.Run("connections", func(t *testing.T) {
		for range 520 {
			connectTo(t, f.Settings["MLLP_LISTEN"])
		}
		newcomer := f.connectAgain()
		assert.Regexp(t, `^AA\|`, newcomer.exchange(newcomer.pulseMessage("S1", 71)))
		assert.Regexp(t, `^AA\|`, f.exchange(f.pulseMessage("S1", 72)), "the oldest connection, which was quiet, is kept")
		assert.Regexp(t, `vigil_over_budget_total{budget="mllp_connections"} [1-9]`, wardtest.Fetch(t, http.MethodGet, f.Vigil.Metrics, "").Body)
	})
}

func TestManyLargeRequestsAtOnceFitInMemory(t *testing.T) {
	t.Parallel()
	memorytest.SkipUnderRace(t)
	ward := wardtest.Start(t)
	bed := ward.Admit("4B-12")
	route := "POST /api/v1" + bed.Path + "/observations"
	large := pulseBody(70) + strings.Repeat(" ", web.MaxBody-100)

	var accepted atomic.Int64
	var senders sync.WaitGroup
	for range 96 {
		senders.Go(func() {
			answer := ward.Send(auth.Device, route, large)
			if answer.Status == http.StatusCreated {
				accepted.Add(1)
				return
			}
			assert.Equal(t, http.StatusTooManyRequests, answer.Status)
			assert.NotEmpty(t, answer.Header.Get("Retry-After"))
		})
	}
	assert.Equal(t, http.StatusCreated, ward.Send(auth.Nurse, route, pulseBody(71)).Status)
	senders.Wait()

	assert.Positive(t, accepted.Load())
	assert.Equal(t, http.StatusCreated, ward.Send(auth.Device, route, large).Status, "the room has been given back")
	peak := footprint.Of(ward.Vigil.PID()).PeakBytes >> 20
	t.Logf("%d were accepted, and the peak was %d MiB", accepted.Load(), peak)
	assert.Less(t, peak, uint64(600))
}

func TestSmallRequestsThatTakeMuchMemoryFitInItToo(t *testing.T) {
	t.Parallel()
	memorytest.SkipUnderRace(t)
	ward := wardtest.Start(t, wardtest.With(wardtest.Settings{"ROLES": "api"}))
	peak := func() uint64 { return footprint.Of(ward.Vigil.PID()).PeakBytes >> 20 }

	bed := ward.Admit("4B-12")
	var readings []api.NewReading
	for second := range 200 {
		reading := wardtest.Pulse(70)
		reading.EffectiveAt = time.Now().Add(-time.Duration(second) * time.Second)
		readings = append(readings, reading)
	}
	wardtest.Call[api.Receipt](ward, auth.Nurse, "POST "+bed.Path+"/observations", api.Submission{Observations: readings})
	search := fmt.Sprintf(`{"request": {"method": "GET", "url": "Observation?encounter=%s&_count=200"}}`, bed.ID)
	searches := `{"resourceType": "Bundle", "type": "batch", "entry": [` + strings.Repeat(search+",", 49) + search + "]}"
	var senders sync.WaitGroup
	for range 40 {
		senders.Go(func() {
			assert.Contains(t, []int{http.StatusOK, http.StatusTooManyRequests}, ward.Send(auth.Nurse, "POST /fhir", searches).Status)
		})
	}
	senders.Wait()
	assert.Less(t, peak(), uint64(250), "Bundles of searches")

	var headers strings.Builder
	for number := range 9000 {
		fmt.Fprint(&headers, 1000+number, ":\r\n")
	}
	conn := connectTo(t, ward.Settings["LISTEN"])
	_, err := fmt.Fprint(conn, "GET /healthz HTTP/1.1\r\nHost: vigil\r\n", headers.String(), "\r\n")
	require.NoError(t, err)
	answer, err := bufio.NewReader(conn).ReadString('\n')
	require.NoError(t, err)
	assert.Contains(t, answer, "431", "so many headers take half a megabyte for each connection")
}

func TestLargeMessagesForALockedPatientKeepNoOtherFromItsTurn(t *testing.T) {
	t.Parallel()
	f := openFeed(t)
	f.send("AA", "ADT^A01", pid("STUCK"), pv1("4B^^11", "V1"))
	f.send("AA", "ADT^A01", pid("FREE"), pv1("4B^^12", "V2"))
	holdLock(t, f.Ward, "SELECT FROM encounters e JOIN patients p ON p.id = e.patient_id WHERE p.mrn = 'STUCK' FOR UPDATE")
	note := "\rNTE|1||" + strings.Repeat("x", 60<<10)
	for pulse := 60; pulse < 66; pulse++ {
		// Its sender takes no answers, so it is tried until it is stored.
		message := strings.Replace(f.pulseMessage("STUCK", pulse), "|2.5.1", "|2.5.1|||NE|NE", 1) + note
		_, err := f.connectAgain().conn.Write(hl7.Framed([]byte(message)))
		require.NoError(t, err)
	}
	testenv.Eventually(t, func() error {
		return testenv.Unless(strings.Contains(f.Vigil.Stderr.String(), "an HL7 message waits"), "none has been tried yet")
	})

	answer := f.Send(auth.Nurse, "POST /api/v1"+f.stay("FREE", clinical.Active).Path+"/observations", pulseBody(70)+strings.Repeat(" ", 1<<20))
	assert.Equal(t, http.StatusCreated, answer.Status)
	assert.Regexp(t, `^AA\|`, f.exchange(f.pulseMessage("FREE", 80)+note))
}
