package cli

import (
	"context"
	"errors"
	"fmt"
	"os"
	"time"

	"github.com/vigil-health/vigil/internal/dev/simulate"
)

type simulateCommand struct {
	Remote   remote        `embed:""`
	Ward     string        `default:"Demo" help:"Name of the ward."`
	Beds     int           `default:"12" help:"Number of beds."`
	Seed     uint64        `default:"1" help:"The same seed gives the same patients and readings."`
	Interval time.Duration `default:"10s" help:"Time between rounds of observations."`
	Rounds   int           `help:"Stop after this many rounds (default: run until interrupted)."`
}

func (c *simulateCommand) Run(ctx context.Context) error {
	if c.Beds < 1 || c.Interval <= 0 {
		return errors.New("--beds and --interval must be more than 0")
	}
	vigil, err := c.Remote.client()
	if err != nil {
		return err
	}
	fmt.Fprintf(os.Stderr, "Simulating %d synthetic patients on ward %s, with a round every %s\n", c.Beds, c.Ward, c.Interval)
	err = simulate.Ward{Name: c.Ward, Beds: c.Beds, Seed: c.Seed, Interval: c.Interval, Rounds: c.Rounds}.Run(ctx, vigil)
	if ctx.Err() != nil {
		return nil //nolint:nilerr // Being interrupted is how a simulation ends.
	}
	return err
}
