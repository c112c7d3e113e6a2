package backtest

import (
	"fmt"
	"slices"

	"github.com/vigil-health/vigil/internal/clinical"
	"github.com/vigil-health/vigil/internal/policy"
)

// Defaults names the built-in policy among policy files.
const Defaults = "defaults"

// mostTrials bounds a study, whose time grows with them.
const mostTrials = 100

// Trial is one policy under the name that its results bear.
type Trial struct {
	Name   string
	Policy *policy.Policy
	// Swept is nil for a policy as it was given.
	Swept *Swept
}

// Swept says how a Trial differs from the policy that it was made of.
type Swept struct {
	Of    string `json:"policy"`
	Key   string `json:"key"`
	Value string `json:"value"`
}

// LoadTrials reads policy files, and follows each with its sweep. No files means the defaults.
// It also gives the catalogue by which to read the readings, which has the measures of all.
func LoadTrials(paths []string, sweep Sweep) ([]Trial, *clinical.Catalogue, error) {
	if len(paths) == 0 || slices.Equal(paths, []string{""}) { // as an empty VIGIL_CONFIG gives
		paths = []string{Defaults}
	}
	if count := len(paths) * (1 + len(sweep.Values)); count > mostTrials {
		return nil, nil, fmt.Errorf("that is %d policies to replay, and the limit is %d", count, mostTrials)
	}
	var trials []Trial
	for _, path := range paths {
		text, hospital, err := readPolicy(path)
		if err != nil {
			return nil, nil, err
		}
		swept, err := sweep.trials(path, text, hospital)
		if err != nil {
			return nil, nil, err
		}
		trials = append(trials, Trial{Name: path, Policy: hospital})
		trials = append(trials, swept...)
	}
	catalogue, err := shareMeasures(trials)
	return trials, catalogue, err
}

func readPolicy(path string) (string, *policy.Policy, error) {
	if path == Defaults {
		return "", policy.Default(), nil
	}
	return policy.Read(path)
}

func shareMeasures(trials []Trial) (all *clinical.Catalogue, err error) {
	all = trials[0].Policy.Catalogue()
	for _, trial := range trials[1:] {
		all, err = all.Including(trial.Policy.Catalogue())
		if err != nil {
			return nil, fmt.Errorf("%s reads the files differently from a policy before it, so backtest it alone: %w", trial.Name, err)
		}
	}
	return all, nil
}
