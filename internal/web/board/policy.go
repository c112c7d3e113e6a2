package board

import (
	"context"
	"fmt"
	"math"
	"net/http"
	"strconv"
	"strings"

	"github.com/vigil-health/vigil/internal/clinical"
	"github.com/vigil-health/vigil/internal/platform/policies/policiesdb"
	"github.com/vigil-health/vigil/internal/policy"
	"github.com/vigil-health/vigil/internal/problem"
	"github.com/vigil-health/vigil/internal/web"
	"github.com/vigil-health/vigil/internal/web/api"
)

// policyPage shows one version, which is the latest unless the address names another.
type policyPage struct {
	web.List[api.PolicyVersion]
	Shown api.Policy
	// Latest is the version that an edit replaces.
	Latest int
	// Warning says if this process cannot go by the latest.
	Warning string
	// Units are the measures that are not shown in their canonical unit, and Places say what each ward goes by.
	Units  []*clinical.Definition
	Places []place
}

// place is the hospital or one of its wards.
type place struct {
	Name, Site    string
	Scores, Rules []string
}

// Lines are numbered as a refusal numbers them.
func (p policyPage) Lines() []string {
	return strings.Split(strings.TrimSuffix(strings.ReplaceAll(p.Shown.YAML, "\r\n", "\n"), "\n"), "\n")
}

func (policyPage) Defaults() string { return policy.Defaults }

func (b *Board) loadPolicy(r *http.Request) (shown policyPage, err error) {
	ctx := r.Context()
	if err := b.Policy.Refresh(ctx, b.DB); err != nil {
		return shown, err
	}
	shown.Latest, err = b.latestPolicyVersion(ctx)
	if err != nil {
		return shown, err
	}
	version := shown.Latest
	if asked := r.URL.Query().Get("version"); asked != "" {
		version, err = strconv.Atoi(asked)
		if err != nil || version < 1 || version > math.MaxInt32 {
			return shown, problem.NotFound("there is no such version of the policy")
		}
	}
	if version > 0 {
		shown.Shown, err = api.ReadPolicy(ctx, b.DB, version)
		if err != nil {
			return shown, err
		}
	}
	shown.Warning = b.Policy.Warning()
	if current := b.Policy.Current(); int(current.Version()) == version {
		shown.describe(current)
	}
	shown.List, err = api.ListPolicies(ctx, b.DB, listParams(r, versionsAPage))
	return shown, err
}

const versionsAPage = 20

func (b *Board) latestPolicyVersion(ctx context.Context) (int, error) {
	latest, err := policiesdb.New(b.DB).LatestVersion(ctx)
	if err != nil {
		return 0, fmt.Errorf("read the policy's version: %w", err)
	}
	return latest, nil
}

func (p *policyPage) describe(hospital *policy.Policy) {
	for _, definition := range hospital.Catalogue().Measures() {
		if !definition.Retired && definition.Shown != definition.Unit {
			p.Units = append(p.Units, definition)
		}
	}
	for _, ward := range hospital.Wards {
		described := placeOf(ward.Name, &ward.Local)
		if ward.Site != nil {
			described.Site = ward.Site.Name
		}
		p.Places = append(p.Places, described)
	}
	rest := "Every ward"
	if len(hospital.Wards) > 0 {
		rest = "Any other ward"
	}
	p.Places = append(p.Places, placeOf(rest, &hospital.Local))
}

func placeOf(name string, local *policy.Local) place {
	described := place{Name: name}
	for _, situation := range []clinical.Situation{{Age: clinical.AdultAge}, {}, {Pregnant: true}} {
		described.Scores = append(described.Scores, local.Rules.Table(situation).Label)
	}
	for _, table := range local.Rules.Beside {
		described.Scores = append(described.Scores, table.Label+" beside")
	}
	for _, rule := range local.Rules.Custom {
		described.Rules = append(described.Rules, string(rule.Name))
	}
	return described
}
