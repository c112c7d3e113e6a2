package cli

import (
	"iter"
	"os"
	"runtime/debug"
	"time"

	"github.com/vigil-health/vigil/internal/clinical"
	"github.com/vigil-health/vigil/internal/format/files"
	"github.com/vigil-health/vigil/internal/monitor/backtest"
	"github.com/vigil-health/vigil/internal/policy"
)

type scoreCommand struct {
	Config  string  `type:"path" placeholder:"FILE" help:"The hospital's policy, in YAML."`
	Alerts  bool    `help:"Print alerts and pages by rule, as if the readings had been live and every page answered."`
	Sources sources `embed:""`
}

// scoreGCPercent collects sooner than Go would. Most of a large heap is packed readings, which cost the collector nothing to keep.
const scoreGCPercent = 50

func (c *scoreCommand) Run() error {
	if os.Getenv("GOGC") == "" {
		debug.SetGCPercent(scoreGCPercent)
	}
	hospital, err := policy.Load(c.Config)
	if err != nil {
		return err
	}
	collection, err := c.Sources.read(time.Time{}, false)
	if err != nil {
		return err
	}
	if c.Alerts {
		err = backtest.WriteBurden(os.Stdout, hospital, staysOf(collection))
	} else {
		err = backtest.WriteScores(os.Stdout, &hospital.Rules, staysOf(collection))
	}
	if err != nil {
		return err
	}
	return incomplete(collection)
}

func staysOf(collection *files.Collection) iter.Seq[backtest.Stay] {
	return func(yield func(backtest.Stay) bool) {
		for _, patient := range collection.Patients {
			stay := backtest.Stay{
				Name: patient.MRN, BirthDate: patient.BirthDate, Readings: patient.Readings(),
				Settings: clinical.Settings{Pregnant: patient.Pregnant && patient.GaveBirthAt.IsZero(), GaveBirthAt: patient.GaveBirthAt},
			}
			if !yield(stay) {
				return
			}
		}
	}
}
