package app

import (
	"errors"
	"time"

	activities "github.com/vigil-health/vigil/activities/lake"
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

var lakePool = pool{name: "lake", size: 2}

func (e *env) lake() lake.Lake {
	return lake.Lake{Bucket: e.s3.Sibling(e.LakeBucket), Erasures: e.pools.get(expiredPool)}
}

// newLake compacts the files that the lake's consumer group stages.
func newLake(e *env) (part, error) {
	if e.s3 == nil {
		return part{}, nil
	}
	if e.LakeFlushEvents < 1 || e.LakeFlushAfter <= 0 || e.LakeCompactEvery < time.Second {
		return part{}, errors.New("--lake-flush-events and --lake-flush-after must be more than 0, and --lake-compact-every at least 1s")
	}
	export := lake.Export{Lake: e.lake(), DB: e.pools.get(lakePool), Partitions: int(e.Partitions)}
	return part{tasks: []task{
		e.taskQueue(worker.Lake, &activities.Activities{Lake: e.lake(), Export: export}),
	}}, nil
}
