package app

import (
	"context"
	"os"
	"runtime/debug"
	"runtime/metrics"
	"time"

	"github.com/vigil-health/vigil/internal/platform/ticker"
)

// paceCollector lets a steady amount of garbage pile up between collections, unless an operator has set GOGC.
// Go's own rule, as much as is live, wastes the processor in a small hospital and doubles the memory of a large one.
func paceCollector(ctx context.Context) {
	const (
		garbageBytes = 60 << 20
		leastPercent = 33
		mostPercent  = 300
	)
	if os.Getenv("GOGC") != "" {
		return
	}
	live := []metrics.Sample{{Name: "/gc/heap/live:bytes"}}
	for ticker.Sleep(ctx, 250*time.Millisecond) {
		metrics.Read(live)
		percent := 100 * garbageBytes / max(float64(live[0].Value.Uint64()), 1)
		debug.SetGCPercent(int(min(max(percent, leastPercent), mostPercent)))
	}
}
