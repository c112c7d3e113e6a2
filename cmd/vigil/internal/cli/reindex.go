package cli

import (
	"context"
	"fmt"
	"os"
	"time"

	"github.com/schollz/progressbar/v3"

	"github.com/vigil-health/vigil/cmd/vigil/internal/app"
	"github.com/vigil-health/vigil/internal/platform/postgres"
	"github.com/vigil-health/vigil/internal/projection/search"
)

type reindexCommand struct {
	app.Database       `embed:""`
	Search             string `required:"" placeholder:"URL" help:"Elasticsearch or OpenSearch."`
	app.SearchSettings `embed:""`
}

func (c *reindexCommand) Run(ctx context.Context) error {
	server, err := search.Open(c.Search, c.SearchPrefix)
	if err != nil {
		return err
	}
	return withPolicy(ctx, c.Database, func(database *postgres.DB) error {
		started := time.Now()
		bar := progressbar.NewOptions(1, progressbar.OptionSetWriter(os.Stderr), progressbar.OptionSetDescription("Reindexing"),
			progressbar.OptionShowCount(), progressbar.OptionThrottle(200*time.Millisecond), progressbar.OptionClearOnFinish())
		var read int64
		showProgress := func(done, total int64) {
			read = done
			// Rows go on arriving, so there may be more than were counted.
			bar.ChangeMax64(max(total, done, 1))
			_ = bar.Set64(done) // the bar is decoration
		}
		err := search.Rebuild{Server: server, DB: database, Progress: showProgress}.Run(ctx)
		_ = bar.Clear()
		if err != nil {
			return fmt.Errorf("reindex: %w", err)
		}
		took := time.Since(started).Round(100 * time.Millisecond)
		_, err = fmt.Printf("Reindexed %d stays, alerts and bundles, with every reading, in %s; search now uses the new indices.\n", read, took)
		return err
	})
}
