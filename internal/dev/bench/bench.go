// Package bench loads a running Vigil. It measures the rate that it sustains, the time from a reading to a page,
// and the speed and size of each way in.
package bench

import (
	"cmp"
	"context"
	"fmt"
	"io"
	"math"
	"net"
	"slices"
	"time"

	"github.com/vigil-health/vigil/internal/dev/footprint"
)

// Names of measured processes, beside those of the servers.
const (
	Vigil = "vigil"
	Load  = "load" // the sender, which also holds the embedded Kafka
)

// Part is a part of the benchmark that can be run alone.
type Part string

// The parts. Pages is the search for the sustained rate, and the timed pages. The others are the ways in.
const (
	Pages  Part = "pages"
	REST   Part = "rest"
	FHIR   Part = "fhir"
	MLLP   Part = "mllp"
	Import Part = "import"
	// These import files of other shapes, and are run only when asked for.
	ImportLongStay   Part = "import-long"
	ImportShortStays Part = "import-short"
)

// Usual are the parts of a whole run.
var Usual = []Part{Pages, REST, FHIR, MLLP, Import}

// WaysIn are in the order in which they are timed.
var WaysIn = []Part{REST, FHIR, MLLP, Import, ImportLongStay, ImportShortStays}

// Run is one benchmark.
type Run struct {
	Ward *Ward
	// Floor is what Floor measured.
	Floor float64
	// Rate, if more than 0, is used for the timed pages, and no search is made.
	Rate float64
	// Step is how long each rate is tried, and Paging how long pages are timed.
	Step, Paging time.Duration
	// Sending is how long each way in is sent to.
	Sending time.Duration
	// Parts are what is measured.
	Parts []Part
	// DialMLLP connects to the HL7 v2 listener, and Import runs `vigil import` on a file.
	DialMLLP func(context.Context) (net.Conn, error)
	Import   func(ctx context.Context, path string) error
	// Dir is for the file to import.
	Dir string

	Store     Store
	Backlog   func(context.Context) (Backlog, error)
	Processes func() map[string]footprint.Use
	Progress  io.Writer

	// sent counts sets.
	sent int
}

// Result is what `vigil bench --json` prints. Add fields freely; rename none.
type Result struct {
	ReadingsPerSecond float64 `json:"readings_per_s"`
	Floor             float64 `json:"floor_readings_per_s"`
	// Limit is why the next rate up was not sustained.
	Limit string `json:"limit,omitempty"`

	PagingRate float64 `json:"paging_readings_per_s"`
	Pages      int     `json:"pages"`
	PageP50    float64 `json:"page_p50_ms"`
	PageP99    float64 `json:"page_p99_ms"`
	// RSS is the peak of Vigil's process until pages have been timed, overload included.
	RSS float64 `json:"rss_mb"`
	// Cost is the CPU time of Vigil and every server, while pages were timed.
	Cost      float64            `json:"cpu_us_per_reading"`
	Processes map[string]Process `json:"processes"`
	// Readings were all sent live and acknowledged, before the ways in were timed.
	Readings int `json:"readings"`

	// Interfaces has the readings a second of each way in, end to end.
	Interfaces map[Part]float64 `json:"interfaces,omitempty"`
	// InterfaceBytes has the growth of the database for each reading, by way in. BytesPerReading is REST's.
	InterfaceBytes  map[Part]float64 `json:"interface_bytes_per_reading,omitempty"`
	BytesPerReading float64          `json:"bytes_per_reading,omitempty"`
}

// Process is what one process, or one server's processes, used while pages were timed.
type Process struct {
	Cores  float64 `json:"cores"`
	Memory float64 `json:"memory_mb"`
}

// Measure needs a ward that has been filled.
func (r *Run) Measure(ctx context.Context) (Result, error) {
	result := Result{Floor: math.Round(r.Floor), Interfaces: map[Part]float64{}, InterfaceBytes: map[Part]float64{}}
	started := time.Now()
	if err := r.warmUp(ctx); err != nil {
		return Result{}, err
	}
	if slices.Contains(r.Parts, Pages) {
		if err := r.timePages(ctx, &result); err != nil {
			return Result{}, err
		}
	}
	result.Readings = r.sent * setSize
	if err := r.Store.check(ctx, started, result.Readings); err != nil {
		return Result{}, err
	}
	for _, way := range WaysIn {
		if !slices.Contains(r.Parts, way) {
			continue
		}
		if err := r.timeWayIn(ctx, way, &result); err != nil {
			return Result{}, fmt.Errorf("time %s: %w", way, err)
		}
	}
	result.BytesPerReading = result.InterfaceBytes[REST]
	return result, nil
}

func (r *Run) timePages(ctx context.Context, result *Result) error {
	result.PagingRate = r.Rate
	if r.Rate == 0 {
		best, limit, err := search(ctx, r.try, r.Floor, r.Step)
		if err != nil {
			return err
		}
		result.ReadingsPerSecond = best
		result.Limit = limit
		result.PagingRate = best / 2
	}
	if err := r.drain(ctx); err != nil {
		return err
	}

	before := r.Processes()
	started := time.Now()
	timed, shortfall, err := r.try(ctx, "Timing pages", result.PagingRate, r.Paging)
	if err != nil {
		return err
	}
	result.addUse(before, r.Processes(), time.Since(started), timed.sets*setSize)
	if r.Rate > 0 {
		result.Limit = shortfall
		if shortfall == "" {
			result.ReadingsPerSecond = r.Rate
		}
	}
	result.Pages = len(timed.pages)
	result.PageP50 = timed.pageMillis(50)
	result.PageP99 = timed.pageMillis(99)
	return nil
}

// warmUp lasts until every scorer has met every patient, and lets the servers on the JVM compile their hot paths.
func (r *Run) warmUp(ctx context.Context) error {
	rate := max(r.Floor/20, 1)
	oneRound := time.Duration(float64(len(r.Ward.beds)*setSize) / rate * float64(time.Second))
	_, _, err := r.try(ctx, "Warming up", rate, max(r.Step, oneRound))
	return err
}

// addUse records what the processes used to take so many readings.
func (r *Result) addUse(before, after map[string]footprint.Use, elapsed time.Duration, readings int) {
	r.Processes = map[string]Process{}
	for name, use := range after {
		spent := use.CPU - before[name].CPU
		r.Processes[name] = Process{
			Cores:  math.Round(100*spent.Seconds()/elapsed.Seconds()) / 100,
			Memory: math.Round(float64(use.Bytes) / 1e6),
		}
		if name != Load {
			r.Cost += math.Round(float64(spent.Microseconds()) / float64(readings))
		}
	}
	r.RSS = math.Round(float64(after[Vigil].PeakBytes) / 1e6)
}

func (r *Run) try(ctx context.Context, purpose string, rate float64, span time.Duration) (s *stage, shortfall string, err error) {
	if err := r.drain(ctx); err != nil {
		return nil, "", err
	}
	fmt.Fprintf(r.Progress, "%s at %.0f readings a second for %s: ", purpose, rate, span.Round(time.Second))
	s, err = r.stage(ctx, rate, span)
	if err != nil {
		return nil, "", err
	}
	shortfall = s.shortfall()
	fmt.Fprintf(r.Progress, "%s (median page %.0f ms)\n", cmp.Or(shortfall, "sustained"), s.pageMillis(50))
	return s, shortfall, nil
}
