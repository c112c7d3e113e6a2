package api

import (
	"context"
	"encoding/json"
	"fmt"
	"math"
	"strings"
	"time"

	"github.com/vigil-health/vigil/internal/platform/auth"
	"github.com/vigil-health/vigil/internal/platform/policies"
	"github.com/vigil-health/vigil/internal/platform/policies/policiesdb"
	"github.com/vigil-health/vigil/internal/platform/postgres"
	"github.com/vigil-health/vigil/internal/platform/postgres/models"
	"github.com/vigil-health/vigil/internal/problem"
	"github.com/vigil-health/vigil/internal/web"
)

// PolicyVersion says how a version of the policy came to be in force.
type PolicyVersion struct {
	Version   int             `json:"version"`
	AppliedAt time.Time       `json:"applied_at"`
	AppliedBy string          `json:"applied_by"`
	Source    policies.Source `json:"source" enum:"defaults,config,api"`
}

// Policy is one version of the hospital's.
type Policy struct {
	PolicyVersion
	YAML string `json:"yaml" doc:"The file as it was given. It is empty for the defaults."`
}

// PolicyChange is a Policy sent back with its text changed.
type PolicyChange struct {
	YAML string `json:"yaml"`
	// Version, unless it is 0, must still be the one in force.
	Version int `json:"version,omitempty"`
}

type policyUpload struct {
	RawBody []byte `contentType:"application/yaml"`
}

type byVersion struct {
	Version int `path:"version" minimum:"1" maximum:"2147483647"`
}

// An importer reads the policy too, for the hospital's own measures.
var policyReaders = web.Roles{auth.Physician, auth.Nurse, auth.Operator, auth.Integration}

func (r routes) policies(router *web.Router) {
	web.Route(router, web.Operation{Route: "GET /policy", Summary: "Read the policy in force", Roles: policyReaders},
		func(ctx context.Context, _ auth.Principal, _ *struct{}) (*web.Reply[Policy], error) {
			if err := r.policy.Refresh(ctx, r.db); err != nil {
				return nil, err
			}
			return web.ReplyWith(ReadPolicy(ctx, r.db, int(r.policy.Current().Version())))
		})
	web.Route(router, web.Operation{
		Route: "PUT /policy", Summary: `Put a whole policy in force: its YAML, or {"yaml": …, "version": …} to replace only that version`,
	}, r.applyPolicy)
	web.Route(router, web.Operation{Route: "GET /policy/versions", Summary: "List the policy's versions, newest first", Roles: policyReaders},
		func(ctx context.Context, _ auth.Principal, in *web.ListParams) (*web.Reply[web.List[PolicyVersion]], error) {
			return web.ReplyWith(ListPolicies(ctx, r.db, *in))
		})
	web.Route(router, web.Operation{Route: "GET /policy/versions/{version}", Summary: "Read one version of the policy", Roles: policyReaders},
		func(ctx context.Context, _ auth.Principal, in *byVersion) (*web.Reply[Policy], error) {
			return web.ReplyWith(ReadPolicy(ctx, r.db, in.Version))
		})
}

// ReadPolicy gives one version.
func ReadPolicy(ctx context.Context, db postgres.Querier, version int) (Policy, error) {
	row, err := policiesdb.New(db).GetPolicy(ctx, version)
	if postgres.IsNoRows(err) {
		return Policy{}, problem.NotFound("there is no version %d of the policy", version)
	}
	if err != nil {
		return Policy{}, fmt.Errorf("read the policy: %w", err)
	}
	return policyOf(row), nil
}

func policyOf(row models.Policy) Policy {
	return Policy{PolicyVersion{row.Version, row.AppliedAt, row.AppliedBy, policies.Source(row.Source)}, row.YAML}
}

func (r routes) applyPolicy(ctx context.Context, by auth.Principal, in *policyUpload) (*web.Reply[Policy], error) {
	// JSON is YAML too, so a body is the policy itself unless it has the key yaml.
	change := PolicyChange{YAML: string(in.RawBody)}
	_ = json.Unmarshal(in.RawBody, &change)
	if strings.TrimSpace(change.YAML) == "" {
		return nil, problem.Invalid("body", "the policy is empty; to go back to the defaults, send {}")
	}
	stored, err := r.policy.Apply(ctx, r.db, policies.Change{YAML: change.YAML, Source: policies.FromAPI, By: by, Replaces: change.Version})
	return web.ReplyWith(policyOf(stored), err)
}

// ListPolicies gives the versions, newest first.
func ListPolicies(ctx context.Context, db postgres.Querier, in web.ListParams) (web.List[PolicyVersion], error) {
	view := func(row policiesdb.ListPoliciesRow) PolicyVersion {
		return PolicyVersion{row.Version, row.AppliedAt, row.AppliedBy, policies.Source(row.Source)}
	}
	position := func(row policiesdb.ListPoliciesRow) int32 { return int32(row.Version) } //nolint:gosec // The column is an integer.
	return web.ListPage(in, math.MaxInt32, view, position, func(before int32) ([]policiesdb.ListPoliciesRow, error) {
		return policiesdb.New(db).ListPolicies(ctx, policiesdb.ListPoliciesParams{Before: int(before), RowLimit: in.Fetch()})
	})
}
