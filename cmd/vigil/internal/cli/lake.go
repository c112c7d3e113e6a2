package cli

import (
	"context"
	"errors"
	"fmt"
	"os"
	"time"

	"go.temporal.io/sdk/client"
	"go.temporal.io/sdk/temporal"

	"github.com/vigil-health/vigil/cmd/vigil/internal/app"
	"github.com/vigil-health/vigil/internal/flow"
	"github.com/vigil-health/vigil/internal/platform/postgres"
	"github.com/vigil-health/vigil/internal/platform/s3"
	"github.com/vigil-health/vigil/internal/projection/lake"
)

type lakeCommand struct {
	Compact compactCommand     `cmd:"" help:"Move staged files into the tables now, and wait until that is done."`
	Rebuild rebuildLakeCommand `cmd:"" help:"Add to the tables, from Postgres, the rows that they lack."`
}

type compactCommand struct {
	Temporal          string             `default:"127.0.0.1:7233" placeholder:"HOST:PORT" help:"Temporal's frontend (default: that of 'vigil dev')."`
	TemporalNamespace string             `default:"default" help:"Temporal namespace."`
	Access            app.TemporalAccess `embed:"" prefix:"temporal-"`
}

func (c *compactCommand) Run(ctx context.Context) error {
	options, err := c.Access.Options(c.Temporal, c.TemporalNamespace)
	if err != nil {
		return err
	}
	workflows, err := client.DialContext(ctx, options)
	if err != nil {
		return fmt.Errorf("reach Temporal at %s: %w", c.Temporal, err)
	}
	defer workflows.Close()
	start := client.StartWorkflowOptions{ID: flow.NewCompactionID(), TaskQueue: flow.LakeQueue}
	run, err := workflows.ExecuteWorkflow(ctx, start, flow.CompactionWorkflow, flow.Compaction{})
	if err != nil {
		return fmt.Errorf("start the compaction: %w", err)
	}
	fmt.Fprintln(os.Stderr, "Waiting for a worker that has --s3 to finish workflow", run.GetID())
	var done flow.Compaction
	err = run.Get(ctx, &done)
	if failure, failed := errors.AsType[*temporal.ApplicationError](err); failed {
		return errors.New(failure.Message())
	}
	if err != nil {
		return err
	}
	_, err = fmt.Printf("Compacted %d staged files, which added %d rows to the tables.\n", done.Files, done.Rows)
	return err
}

type rebuildLakeCommand struct {
	app.Database `embed:""`
	S3           string    `name:"s3" env:"VIGIL_S3" required:"" placeholder:"URL" help:"Object store, as for 'vigil serve'."`
	LakeBucket   string    `default:"vigil-lake" help:"Bucket of the data lake."`
	Since        time.Time `format:"2006-01-02" env:"-" placeholder:"YYYY-MM-DD" help:"Leave out what was recorded before this day, in UTC (default: nothing)."`
	Partitions   int       `name:"kafka-partitions" default:"6" help:"Partitions of the topics. It is used only if the lake's writer has never run."`
}

func (c *rebuildLakeCommand) Run(ctx context.Context) error {
	if c.Partitions < 1 {
		return errors.New("--kafka-partitions must be more than 0")
	}
	bucket, err := s3.Open(c.S3, c.LakeBucket)
	if err != nil {
		return err
	}
	if err := bucket.Ping(ctx); err != nil {
		return fmt.Errorf("reach the object store: %w", err)
	}
	return withPolicy(ctx, c.Database, func(database *postgres.DB) error {
		fmt.Fprintln(os.Stderr, "Comparing the lake with Postgres. This can be stopped, and run again.")
		done, err := lake.Rebuild{Lake: lake.Lake{Bucket: bucket}, DB: database, Since: c.Since, Partitions: c.Partitions}.Run(ctx)
		if err != nil {
			return fmt.Errorf("rebuild the lake: %w", err)
		}
		if done.Unaudited > 0 {
			fmt.Fprintf(os.Stderr, "%d stays lack audit entries, so their rows in encounters could not be rebuilt.\n", done.Unaudited)
		}
		_, err = fmt.Printf("Checked %d rows against the lake, and added %d to the tables.\n", done.Checked, done.Added)
		return err
	})
}
