package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"strconv"
	"sync"
	"time"

	"github.com/vigil-health/vigil/cmd/vigil/internal/app"
	"github.com/vigil-health/vigil/internal/platform/policies"
	"github.com/vigil-health/vigil/internal/platform/postgres"
	"github.com/vigil-health/vigil/internal/policy"
	"github.com/vigil-health/vigil/internal/web/api"
	"github.com/vigil-health/vigil/internal/web/client"
)

type policyCommand struct {
	Check checkPolicyCommand `cmd:"" default:"withargs" help:"Check a file. Without one, print the built-in policy."`
	Apply applyPolicyCommand `cmd:"" help:"Put a file in force in every process of a running Vigil."`
	Show  showPolicyCommand  `cmd:"" help:"Print the policy in force, or an earlier version."`
}

type checkPolicyCommand struct {
	File string `arg:"" optional:"" type:"path" help:"A policy to check."`
}

func (c checkPolicyCommand) Run() error {
	if c.File == "" {
		_, err := fmt.Print(policy.Defaults)
		return err
	}
	if _, err := policy.Load(c.File); err != nil {
		return err
	}
	_, err := fmt.Println(c.File, "is a valid policy")
	return err
}

type applyPolicyCommand struct {
	remote
	File     string `arg:"" type:"path" help:"The whole policy, which takes the place of the one in force."`
	Replaces int    `env:"-" placeholder:"VERSION" help:"Refuse if this is no longer the version in force."`
}

func (c applyPolicyCommand) Run(ctx context.Context) error {
	text, _, err := policy.Read(c.File)
	if err != nil {
		return err
	}
	vigil, err := c.client()
	if err != nil {
		return err
	}
	applied, err := client.CallRepeatable[api.Policy](ctx, vigil, "PUT /policy", api.PolicyChange{YAML: text, Version: c.Replaces})
	if err != nil {
		return fmt.Errorf("policy %s: %w", c.File, err)
	}
	_, err = fmt.Printf("%s is in force, as version %d\n", c.File, applied.Version)
	return err
}

// policy is the one in force.
func (r remote) policy(ctx context.Context) (*policy.Policy, error) {
	vigil, err := r.client()
	if err != nil {
		return nil, err
	}
	stored, err := client.Get[api.Policy](ctx, vigil, "/policy")
	if err != nil {
		return nil, fmt.Errorf("read the hospital's policy: %w", err)
	}
	inForce, err := policy.Parse(stored.YAML)
	if err != nil {
		return nil, fmt.Errorf("read version %d of the hospital's policy, which may need a later vigil: %w", stored.Version, err)
	}
	return inForce, nil
}

// withPolicy is withDatabase for a command that reads charts, and so needs the hospital's own measures and scores.
func withPolicy(ctx context.Context, settings app.Database, work func(*postgres.DB) error) error {
	return withDatabase(settings, func(database *postgres.DB) error {
		live := policies.NewLive(policy.Default())
		if err := live.Refresh(ctx, database); err != nil {
			return err
		}
		if warning := live.Warning(); warning != "" {
			return errors.New(warning)
		}
		ctx, stop := context.WithCancel(ctx)
		var following sync.WaitGroup
		defer following.Wait()
		defer stop()
		following.Go(func() { live.Follow(ctx, database) })
		return work(database)
	})
}

type showPolicyCommand struct {
	remote
	Version int `arg:"" optional:"" help:"Defaults to the one in force."`
}

func (c showPolicyCommand) Run(ctx context.Context) error {
	vigil, err := c.client()
	if err != nil {
		return err
	}
	path := "/policy"
	if c.Version != 0 {
		path += "/versions/" + strconv.Itoa(c.Version)
	}
	shown, err := client.Get[api.Policy](ctx, vigil, path)
	if err != nil {
		return err
	}
	// What goes to standard output is the file alone, so that it can be saved and applied again.
	fmt.Fprintf(os.Stderr, "Version %d, applied by %s at %s\n", shown.Version, shown.AppliedBy, shown.AppliedAt.Format(time.RFC3339))
	_, err = fmt.Print(cmp.Or(shown.YAML, "{}\n"))
	return err
}
