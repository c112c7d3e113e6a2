package app

import (
	"context"
	"errors"
	"time"

	activities "github.com/vigil-health/vigil/activities/lake"
	writer "github.com/vigil-health/vigil/consumers/lake"
	"github.com/vigil-health/vigil/internal/platform/retry"
	"github.com/vigil-health/vigil/internal/projection/lake"
	"github.com/vigil-health/vigil/worker"
)

// LakeSettings say where the data lake is, and how often it is written and compacted.
type LakeSettings struct {
	LakeBucket       string        `default:"vigil-lake" help:"Bucket of the data lake."`
	LakeFlushEvents  int           `default:"1000" help:"Stage files once the writer holds this many events."`
	LakeFlushAfter   time.Duration `default:"300s" help:"Stage files once an event has waited this long."`
	LakeCompactEvery time.Duration `default:"15m" help:"How often staged files are moved into the tables."`
}

func (a *App) wireLake() {
	bucket := a.bucket(a.LakeBucket)
	if bucket == nil {
		return
	}
	if a.LakeFlushEvents < 1 || a.LakeFlushAfter <= 0 || a.LakeCompactEvery < time.Second {
		a.mistakes = append(a.mistakes, errors.New("--lake-flush-events and --lake-flush-after must be more than 0, and --lake-compact-every at least 1s"))
	}
	destination, temporal := lake.Lake{Bucket: bucket}, a.temporal()
	a.groups = append(a.groups, writer.Group(destination, a.LakeFlushEvents, a.LakeFlushAfter))
	a.task(Worker, func(ctx context.Context) { worker.Lake(&activities.Activities{Lake: destination}).Run(ctx, temporal) })
	a.task(Worker, func(ctx context.Context) {
		retry.Forever(ctx, "schedule compaction", func(ctx context.Context) error { return worker.ScheduleCompaction(ctx, temporal, a.LakeCompactEvery) })
	})
}
