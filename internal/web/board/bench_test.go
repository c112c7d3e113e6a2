package board_test

import (
	"bufio"
	"bytes"
	"compress/gzip"
	"context"
	"fmt"
	"io"
	"math"
	"math/rand/v2"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"runtime"
	"strconv"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/google/uuid"
	"github.com/jackc/pgx/v5"
	"github.com/stretchr/testify/require"
	"golang.org/x/sync/errgroup"

	"github.com/vigil-health/vigil/internal/dev/footprint"
	"github.com/vigil-health/vigil/internal/monitor/scoring"
	"github.com/vigil-health/vigil/internal/platform/auth"
	"github.com/vigil-health/vigil/internal/platform/policies"
	"github.com/vigil-health/vigil/internal/platform/postgres"
	"github.com/vigil-health/vigil/internal/policy"
	"github.com/vigil-health/vigil/internal/testkit/charttest"
	"github.com/vigil-health/vigil/internal/testkit/scoringtest"
	"github.com/vigil-health/vigil/internal/testkit/testenv"
)

// benchDatabase makes the test binary serve a board, so that what the board uses is measured apart from its load.
const benchDatabase = "VIGIL_BENCH_BOARD_DATABASE"

// serveForBenchmark prints its address, and then the memory that it holds for each line of input.
func serveForBenchmark(url string) {
	pages, _ := postgres.Open(url, "board", 4) // the benchmark has opened the same URL
	watch, _ := postgres.Open(url, "board-watch", 1, postgres.ByKey...)
	b := newBoard(pages, watch, policies.NewLive(policy.Default()))
	go b.Run(context.Background())
	fmt.Println(httptest.NewServer(b.Router).URL)
	for asked := bufio.NewScanner(os.Stdin); asked.Scan(); {
		runtime.GC()
		runtime.GC() // what is pooled outlasts one
		var memory runtime.MemStats
		runtime.ReadMemStats(&memory)
		fmt.Println(memory.HeapAlloc + memory.StackInuse)
	}
}

// hospital has monitored beds on wards of 30. One patient in ten is unwell.
type hospital struct {
	*site
	stays   []scoringtest.Stay
	engines []*scoring.Engine
	random  *rand.Rand
	process int
	// heldBytes asks that process.
	heldBytes func() float64
}

func openHospital(b *testing.B, beds int, admitted time.Duration) *hospital {
	h := &hospital{site: &site{Hospital: scoringtest.Open(b), t: b}, random: rand.New(rand.NewPCG(1, 2))}
	h.Start = postgres.Now().Add(-admitted)
	h.engines = h.Engines()
	for bed := range beds {
		h.stays = append(h.stays, h.Admit(fmt.Sprint("Ward ", bed/30)))
	}
	return h
}

// set is one of a bed's, in charttest's notation.
func (h *hospital) set(bed int, at time.Duration, source string) string {
	worse := 0
	if bed%10 == 9 {
		worse = 1
	}
	return fmt.Sprintf("%s %s %s respiratory_rate=%d spo2=%d heart_rate=%d systolic_bp=%d;", at, source, charttest.Well,
		13+12*worse+h.random.IntN(8), 95-5*worse+h.random.IntN(5), 60+55*worse+h.random.IntN(35), 105+h.random.IntN(40))
}

func (h *hospital) score(stays ...scoringtest.Stay) {
	wakes := map[uuid.UUID]scoring.Wake{}
	for _, stay := range stays {
		wakes[stay.ID] = scoring.Wake{Seq: math.MaxInt64, Cause: h.t.Context()}
	}
	for _, engine := range h.engines {
		_, err := engine.CatchUp(h.t.Context(), wakes, testenv.Timeout)
		require.NoError(h.t, err)
	}
}

// fill gives each bed a round by a nurse, and then a monitor's set each minute, at a second of its own.
func (h *hospital) fill(minutes int) {
	const atOnce = 120
	for bed, stay := range h.stays {
		second := time.Duration(h.random.Int64N(int64(time.Minute)))
		chart := h.set(bed, second, "")
		for minute := 1; minute < minutes; minute++ {
			chart += h.set(bed, time.Duration(minute)*time.Minute+second, "monitor")
			if minute%atOnce == 0 || minute == minutes-1 {
				stay.Store(chart)
				chart = ""
			}
		}
	}
	h.score(h.stays...)
	h.exec("ANALYZE")
}

func (h *hospital) serve(b *testing.B) {
	server := exec.Command(os.Args[0])
	server.Env = append(os.Environ(), benchDatabase+"="+h.DB.Config().ConnString())
	server.Stderr = os.Stderr
	input, err := server.StdinPipe()
	require.NoError(b, err)
	output, err := server.StdoutPipe()
	require.NoError(b, err)
	require.NoError(b, server.Start())
	b.Cleanup(func() {
		_ = input.Close()
		_ = server.Wait()
	})
	h.process = server.Process.Pid
	_, err = fmt.Fscan(output, &h.url)
	require.NoError(b, err)
	h.heldBytes = func() (held float64) {
		fmt.Fprintln(input)
		_, err := fmt.Fscan(output, &held)
		require.NoError(b, err)
		return held
	}
}

// used is the processor time of the board's process, and of its connections' in Postgres.
func (h *hospital) used() (vigil, database time.Duration) {
	rows, err := h.DB.Query(h.t.Context(), "SELECT pid FROM pg_stat_activity WHERE application_name LIKE 'vigil-board%' AND datname = current_database()")
	require.NoError(h.t, err)
	backends, err := pgx.CollectRows(rows, pgx.RowTo[int])
	require.NoError(h.t, err)
	for _, backend := range backends {
		database += footprint.Of(backend).CPU
	}
	return footprint.Of(h.process).CPU, database
}

// probe times readings to screens. Its patient is the only one with a diastolic pressure, which counts the readings.
type probe struct {
	mu      sync.Mutex
	sentAt  []time.Time
	slowest time.Duration
	seen    int
	// longestSilence is between two events on any screen.
	longestSilence time.Duration
	received       atomic.Int64
}

const (
	probeMark       = ">149/"
	lowestDiastolic = 40
)

func (p *probe) send(h *hospital) {
	p.mu.Lock()
	diastolic := lowestDiastolic + len(p.sentAt)
	p.sentAt = append(p.sentAt, time.Now())
	p.mu.Unlock()
	h.stays[0].Store(fmt.Sprintf("%s %s systolic_bp=149 diastolic_bp=%d", time.Since(h.Start), charttest.Well, diastolic))
	h.score(h.stays[0])
}

func (p *probe) Write(sent []byte) (int, error) {
	p.received.Add(int64(len(sent)))
	return len(sent), nil
}

// follow reads a stream until it ends.
func (p *probe) follow(stream io.Reader) {
	plain, err := gzip.NewReader(io.TeeReader(stream, p))
	if err != nil {
		return
	}
	events := bufio.NewScanner(plain)
	events.Buffer(nil, 8<<20)
	next := 0
	heardAt := time.Now()
	for events.Scan() {
		_, after, _ := bytes.Cut(events.Bytes(), []byte(probeMark))
		diastolic, _ := strconv.Atoi(string(after[:min(len(after), 2)])) // 0 in an event without the probe
		p.mu.Lock()
		for ; next <= diastolic-lowestDiastolic; next++ {
			p.slowest = max(p.slowest, time.Since(p.sentAt[next]))
			p.seen++
		}
		p.longestSilence = max(p.longestSilence, time.Since(heardAt))
		p.mu.Unlock()
		heardAt = time.Now()
	}
}

func (p *probe) allSeenBy(screens int) bool {
	p.mu.Lock()
	defer p.mu.Unlock()
	return p.seen == screens*len(p.sentAt)
}

// openScreen loads the board of all wards and follows it, as a browser does.
func (h *hospital) openScreen(b *testing.B, as session, timed *probe) error {
	response, err := http.DefaultClient.Do(h.request(as, "/"))
	if err != nil {
		return err
	}
	defer response.Body.Close()
	page, err := io.ReadAll(response.Body)
	if err != nil || response.StatusCode != http.StatusOK {
		return fmt.Errorf("load the board: status %d: %w", response.StatusCode, err)
	}
	request := h.request(as, "/live?board=ward&since="+string(versionPattern.FindSubmatch(page)[1]))
	request.Header.Set("Accept", "text/event-stream")
	request.Header.Set("Accept-Encoding", "gzip")
	stream, err := http.DefaultClient.Do(request)
	if err != nil {
		return err
	}
	b.Cleanup(func() { _ = stream.Body.Close() })
	go timed.follow(stream.Body)
	return nil
}

// BenchmarkLiveBoards has each screen, under a name of its own, open at once and watch all 600 beds. An operation is a second.
// Its cores are the board's alone, without intake's, scoring's or the screens'.
func BenchmarkLiveBoards(b *testing.B) {
	const beds = 600
	h := openHospital(b, beds, 5*time.Minute)
	h.fill(4)
	for _, load := range []struct{ screens, setsASecond int }{{1, 10}, {200, 10}, {200, 100}} {
		b.Run(fmt.Sprintf("screens=%d/sets=%d", load.screens, load.setsASecond), func(b *testing.B) {
			h.serve(b)
			timed := &probe{}
			// The last run's count must not pass for this one's.
			h.stays[0].Record(fmt.Sprintf("%s %s", time.Since(h.Start), charttest.Well))
			h.openScreens(b, load.screens, timed)
			h.keepBusy(b, load.screens, load.setsASecond, timed)
		})
	}
}

// openScreens reports the cost of opening, most of which is an audit entry for each viewer and patient.
func (h *hospital) openScreens(b *testing.B, screens int, timed *probe) {
	var sessions []session
	for screen := range screens {
		sessions = append(sessions, h.signIn(fmt.Sprint("Synthetic nurse ", screen), auth.Nurse))
	}
	began := time.Now()
	require.NoError(b, h.openScreen(b, sessions[0], timed))
	var opening errgroup.Group
	for _, as := range sessions[1:] {
		opening.Go(func() error { return h.openScreen(b, as, timed) })
	}
	require.NoError(b, opening.Wait())
	vigil, database := h.used()
	b.Logf("%d screens opened in %v, for %v of Vigil's time and %v of Postgres's", screens, time.Since(began).Round(time.Millisecond), vigil, database)
}

func (h *hospital) keepBusy(b *testing.B, screens, setsASecond int, timed *probe) {
	const batches = 5
	vigilBefore, databaseBefore := h.used()
	bytesBefore := timed.received.Load()
	began := time.Now()
	pace := time.NewTicker(time.Second / batches)
	defer pace.Stop()
	sets := 0
	for b.Loop() {
		timed.send(h)
		for range batches {
			var changed []scoringtest.Stay
			for range setsASecond / batches {
				bed := 1 + sets%(len(h.stays)-1)
				h.stays[bed].Store(h.set(bed, time.Since(h.Start), "monitor"))
				changed = append(changed, h.stays[bed])
				sets++
			}
			h.score(changed...)
			<-pace.C
		}
	}
	seconds := time.Since(began).Seconds()
	vigil, database := h.used()
	b.ReportMetric(float64(sets)/seconds, "sets/s")
	b.ReportMetric((vigil-vigilBefore).Seconds()/seconds, "vigil-cores")
	b.ReportMetric((database-databaseBefore).Seconds()/seconds, "postgres-cores")
	b.ReportMetric(float64(timed.received.Load()-bytesBefore)/seconds/float64(screens), "B/s/screen")
	b.ReportMetric(float64(footprint.Of(h.process).PeakBytes)/1e6, "peak-MB")
	require.Eventually(b, func() bool { return timed.allSeenBy(screens) }, 10*time.Second, 50*time.Millisecond)
	timed.mu.Lock()
	defer timed.mu.Unlock()
	b.ReportMetric(float64(timed.slowest.Milliseconds()), "slowest-ms")
	b.ReportMetric(float64(timed.longestSilence.Milliseconds()), "longest-silence-ms")
	b.ReportMetric(h.heldBytes()/1e6, "held-MB")
}

// BenchmarkPages loads each page of a small and a large hospital, and of a stay with a short and a long history.
func BenchmarkPages(b *testing.B) {
	for _, size := range []struct{ beds, minutes int }{{30, 4}, {600, 4}, {1, 3 * 60}, {1, 30 * 60}, {1, 300 * 60}} {
		b.Run(fmt.Sprintf("beds=%d/minutes=%d", size.beds, size.minutes), func(b *testing.B) {
			h := openHospital(b, size.beds, time.Duration(size.minutes+1)*time.Minute)
			h.fill(size.minutes)
			h.serve(b)
			nurse := h.signIn("Synthetic nurse", auth.Nurse)
			stay := "/stays/" + h.stays[0].ID.String()
			for _, page := range []struct{ name, path string }{
				{"wards", "/"}, {"mine", "/mine"}, {"patient", stay}, {"week", stay + "?hours=168"},
				{"readings", stay + "/readings"}, {"observe", stay + "/observe"}, {"result", stay + "/result"},
			} {
				b.Run(page.name, func(b *testing.B) { h.load(b, nurse, page.path) })
			}
		})
	}
}

func (h *hospital) load(b *testing.B, as session, path string) {
	h.get(as, path)
	vigilBefore, databaseBefore := h.used()
	for b.Loop() {
		status, _ := h.get(as, path)
		require.Equal(b, http.StatusOK, status)
	}
	vigil, database := h.used()
	b.ReportMetric((vigil-vigilBefore).Seconds()*1000/float64(b.N), "vigil-ms/op")
	b.ReportMetric((database-databaseBefore).Seconds()*1000/float64(b.N), "postgres-ms/op")
}
