package app

import (
	"context"
	"fmt"

	"github.com/vigil-health/vigil/internal/ops/health"
	"github.com/vigil-health/vigil/internal/platform/policies"
	"github.com/vigil-health/vigil/internal/policy"
)

// readConfig gives the defaults, and no text, without a path.
func readConfig(path string) (*string, *policy.Policy, error) {
	if path == "" {
		return nil, policy.Default(), nil
	}
	text, hospital, err := policy.Read(path)
	return &text, hospital, err
}

// newPolicy has every role follow the stored policy.
func newPolicy(e *env) (part, error) {
	database := e.pools.get(policyPool)
	follow := func(ctx context.Context) { e.policy.Follow(ctx, database) }
	return part{checks: health.Checks{{Warning: e.policy.Warning}}, tasks: []task{{roles: AllRoles, run: follow}}}, nil
}

// startPolicy comes before any role starts, so that none works under the wrong policy.
func (a *App) startPolicy(ctx context.Context) error {
	database := a.env.pools.get(policyPool)
	err := awaitPostgres(ctx, "load the policy", func() error { return a.env.policy.Start(ctx, database, a.env.config) })
	if err != nil && ctx.Err() == nil {
		return fmt.Errorf("put the policy in force: %w", err)
	}
	return nil
}

// Policy is the one in force, once Run is serving.
func (a *App) Policy() *policies.Live { return a.env.policy }
