package cli

import (
	"os"
	"runtime/debug"

	"github.com/vigil-health/vigil/internal/format/files"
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

// collectAt sets how far the heap may grow between collections, unless the user has.
func collectAt(percent int) {
	if os.Getenv("GOGC") == "" {
		debug.SetGCPercent(percent)
	}
}
