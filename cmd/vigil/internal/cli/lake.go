package cli

import (
	"context"
	"errors"
	"fmt"
	"os"

	"go.temporal.io/sdk/client"
	"go.temporal.io/sdk/temporal"

	"github.com/vigil-health/vigil/cmd/vigil/internal/app"
	"github.com/vigil-health/vigil/internal/flow"
)

type lakeCommand struct {
	Compact compactCommand `cmd:"" help:"Move staged files into the tables now, and wait until that is done."`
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
