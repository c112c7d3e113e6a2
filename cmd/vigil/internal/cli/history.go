package cli

import (
	"iter"
	"os"
	"runtime/debug"

	"github.com/vigil-health/vigil/internal/clinical"
	"github.com/vigil-health/vigil/internal/format/files"
	"github.com/vigil-health/vigil/internal/monitor/backtest"
)

// history is the arguments of a command that replays files of readings.
type history struct {
	Sources    sources `embed:""`
	Ward       string  `placeholder:"NAME" help:"The ward of the stays for which the files name none."`
	WardColumn string  `placeholder:"NAME" help:"The column of each row's ward, if it is not called ward."`
}

func (h history) profile() (*files.Profile, error) {
	profile, err := h.Sources.profile()
	if err != nil {
		return nil, err
	}
	profile.Wards = true
	if h.WardColumn != "" {
		profile.Ward = files.Named{Column: h.WardColumn}
	}
	return profile, nil
}

func (h history) stays(collection *files.Collection) iter.Seq[backtest.Stay] {
	return func(yield func(backtest.Stay) bool) {
		for _, patient := range collection.Patients {
			stay := backtest.Stay{
				Name: patient.MRN, Visit: patient.Visit, BirthDate: patient.BirthDate, Outcomes: patient.Outcomes, Readings: patient.Readings(),
				Settings: clinical.Settings{Pregnant: patient.Pregnant && patient.GaveBirthAt.IsZero(), GaveBirthAt: patient.GaveBirthAt},
			}
			for _, move := range patient.Moves {
				stay.Moves = append(stay.Moves, backtest.Move(move))
			}
			if len(stay.Moves) == 0 && h.Ward != "" {
				stay.Moves = []backtest.Move{{Ward: h.Ward}}
			}
			if !yield(stay) {
				return
			}
		}
	}
}

// collectAt sets how far the heap may grow between collections, unless the user has.
func collectAt(percent int) {
	if os.Getenv("GOGC") == "" {
		debug.SetGCPercent(percent)
	}
}
