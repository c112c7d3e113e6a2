// Package bench loads a running Vigil, and measures the rate that it sustains and the time from a reading to a page.
package bench

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"maps"
	"math"
	"time"

	"github.com/vigil-health/vigil/internal/dev/footprint"
	"github.com/vigil-health/vigil/internal/platform/ticker"
)

// Groups are the nine that must keep up, each with the records that it holds back by design.
var Groups = map[string]int64{
	"warning-evaluator": 0, "news2-scoring": 0, "sepsis-engine": 0, "gcs-scoring": 0, "sofa-scoring": 0, "trend-analyzer": 0,
	"notification-publisher": 0, "es-indexer": 0, "data-lake-writer": 1000,
}

// Names of measured processes, beside those of the servers.
const (
	Vigil = "vigil"
	Load  = "load" // the sender, which also holds the embedded Kafka
)

// Run is one benchmark.
type Run struct {
	Ward *Ward
	// Floor is what Floor measured.
	Floor float64
	// Rate, if more than 0, is used for the timed pages, and no search is made.
	Rate float64
	// Step is how long each rate is tried, and Paging how long pages are timed.
	Step, Paging time.Duration
	Backlog      func(context.Context) (Backlog, error)
	Processes    func() map[string]footprint.Use
	Progress     io.Writer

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
	// RSS is the peak of Vigil's process over the whole run, overload included.
	RSS float64 `json:"rss_mb"`
	// Cost is the CPU time of Vigil and every server, while pages were timed.
	Cost      float64            `json:"cpu_us_per_reading"`
	Processes map[string]Process `json:"processes"`
	// Readings were all sent live and acknowledged.
	Readings int `json:"readings"`
}

// Process is what one process, or one server's processes, used while pages were timed.
type Process struct {
	Cores  float64 `json:"cores"`
	Memory float64 `json:"memory_mb"`
}

// Measure needs a ward that has been filled.
func (r *Run) Measure(ctx context.Context) (Result, error) {
	if err := r.warmUp(ctx); err != nil {
		return Result{}, err
	}
	result := Result{Floor: math.Round(r.Floor), PagingRate: r.Rate}
	if r.Rate == 0 {
		best, limit, err := r.search(ctx)
		if err != nil {
			return Result{}, err
		}
		result.ReadingsPerSecond = best
		result.Limit = limit
		result.PagingRate = best / 2
	}
	if err := r.drain(ctx); err != nil {
		return Result{}, err
	}

	before := r.Processes()
	started := time.Now()
	timed, shortfall, err := r.try(ctx, "Timing pages", result.PagingRate, r.Paging)
	if err != nil {
		return Result{}, err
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
	result.Readings = r.sent * setSize
	return result, nil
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

// search climbs from a tenth of the floor until a rate fails, then closes in on the edge.
func (r *Run) search(ctx context.Context) (best float64, limit string, err error) {
	const stride, precision = 1.3, 1.08
	failed := math.Inf(1)
	rate := r.Floor / 10
	for failed > best*precision {
		rate = math.Round(rate)
		if rate < 10*setSize {
			return 0, "", errors.New("no rate was sustained: " + limit)
		}
		_, shortfall, err := r.try(ctx, "Trying", rate, r.Step)
		if err != nil {
			return 0, "", err
		}
		if shortfall == "" {
			best = rate
		} else {
			failed = rate
			limit = fmt.Sprintf("at %.0f readings a second, %s", rate, shortfall)
		}
		if best == 0 {
			rate = failed / stride
		} else {
			rate = min(best*stride, (best+failed)/2)
		}
	}
	return best, limit, nil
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

// drain waits until nothing is left over from earlier load. It allows for the canary.
func (r *Run) drain(ctx context.Context) error {
	const timeout, trickle = 10 * time.Minute, 5
	deadline := time.Now().Add(timeout)
	for {
		left, err := r.Backlog(ctx)
		maps.DeleteFunc(left, func(name string, records int64) bool { return records <= Groups[name]+trickle })
		if err == nil && len(left) == 0 {
			return nil
		}
		if time.Now().After(deadline) || !ticker.Sleep(ctx, 250*time.Millisecond) {
			return errors.Join(fmt.Errorf("the backlog did not drain: %v", left), err, ctx.Err())
		}
	}
}
