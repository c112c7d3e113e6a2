package cli

import (
	"os"
	"time"

	"github.com/vigil-health/vigil/internal/clinical"
	"github.com/vigil-health/vigil/internal/monitor/backtest"
	"github.com/vigil-health/vigil/internal/policy"
)

type scoreCommand struct {
	Config  string  `type:"path" placeholder:"FILE" help:"The hospital's policy, in YAML."`
	Alerts  bool    `help:"Print alerts and pages by rule, as if the readings had been live and every page answered."`
	Sources sources `embed:""`
}

func (c *scoreCommand) Run() error {
	hospital, err := policy.Load(c.Config)
	if err != nil {
		return err
	}
	collection, err := c.Sources.read(time.Time{}, false)
	if err != nil {
		return err
	}
	stays := make([]backtest.Stay, len(collection.Patients))
	for i, patient := range collection.Patients {
		stays[i] = backtest.Stay{
			Name: patient.MRN, BirthDate: patient.BirthDate, Readings: patient.Chart(),
			Settings: clinical.Settings{Pregnant: patient.Pregnant && patient.GaveBirthAt.IsZero(), GaveBirthAt: patient.GaveBirthAt},
		}
	}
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
