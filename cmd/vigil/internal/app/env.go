package app

import (
	"fmt"
	"slices"

	"github.com/vigil-health/vigil/internal/platform/budget"
	"github.com/vigil-health/vigil/internal/platform/policies"
)

// env is what every constructor is given. None of them changes it.
type env struct {
	Settings
	clients
	pools  *pools
	bytes  *budget.Bytes
	policy *policies.Live
	// config is the text of --config, or nil without one.
	config  *string
	version string
}

func (e *env) close() {
	e.clients.close()
	e.pools.close()
}

// runs reports whether this process has any of the roles.
func (s Settings) runs(roles ...Role) bool {
	return slices.ContainsFunc(roles, func(role Role) bool { return slices.Contains(s.Roles, role) })
}

// need refuses a setting that is not given, if this process has one of the roles.
func (s Settings) need(given bool, flag string, roles ...Role) error {
	for _, role := range roles {
		if !given && s.runs(role) {
			return fmt.Errorf("the %s role needs --%s", role, flag)
		}
	}
	return nil
}

// inFlags names the flags that an error is about. It passes nil through.
func inFlags(flags string, err error) error {
	if err == nil {
		return nil
	}
	return fmt.Errorf("%s: %w", flags, err)
}
