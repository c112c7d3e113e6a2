package cli

import (
	"os"
	"time"

	"github.com/vigil-health/vigil/internal/monitor/backtest"
	"github.com/vigil-health/vigil/internal/policy"
)

type scoreCommand struct {
	Config  string  `type:"path" placeholder:"FILE" help:"The hospital's policy, in YAML."`
	Alerts  bool    `help:"Print alerts and pages by rule, as if the readings had been live and every page answered."`
	History history `embed:""`
}

// scoreGCPercent collects sooner than Go would. Most of a large heap is packed readings, which cost the collector nothing to keep.
const scoreGCPercent = 50

func (c *scoreCommand) Run() error {
	collectAt(scoreGCPercent)
	hospital, err := policy.Load(c.Config)
	if err != nil {
		return err
	}
	hospital.Catalogue().Use()
	profile, err := c.History.profile()
	if err != nil {
		return err
	}
	collection, err := c.History.Sources.readAs(profile, time.Time{})
	if err != nil {
		return err
	}
	stays := backtest.StaysOf(collection, c.History.Ward)
	if c.Alerts {
		err = backtest.WriteBurden(os.Stdout, hospital, stays)
	} else {
		err = backtest.WriteScores(os.Stdout, &hospital.Rules, stays)
	}
	if err != nil {
		return err
	}
	return incomplete(collection)
}
