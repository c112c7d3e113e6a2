package api

import (
	"context"

	"github.com/vigil-health/vigil/internal/clinical"
	"github.com/vigil-health/vigil/internal/clinical/rules"
	"github.com/vigil-health/vigil/internal/monitor/scoring"
	"github.com/vigil-health/vigil/internal/platform/auth"
	"github.com/vigil-health/vigil/internal/platform/postgres"
	"github.com/vigil-health/vigil/internal/web"
)

// CustomRule is how a patient now stands under one of the hospital's own rules.
type CustomRule struct {
	Name     clinical.Rule       `json:"name"`
	When     string              `json:"when"`
	Says     string              `json:"says"`
	Severity clinical.Severity   `json:"severity"`
	State    rules.RuleState     `json:"state" enum:"met,not_met,waiting,missing_input,undefined" doc:"Waiting is for a monitor's values to last. Undefined is arithmetic such as 0 / 0."`
	Missing  []string            `json:"missing,omitempty" doc:"The inputs with no recent value, for want of which the rule cannot fire."`
	Readings []clinical.Evidence `json:"readings"`
}

func (r routes) customRules(router *web.Router) {
	web.Route(router, web.Operation{
		Route: "GET /encounters/{id}/rules", Summary: "See how the patient stands under each of the hospital's own rules, and what any lacks", Roles: web.Recorders,
	},
		func(ctx context.Context, by auth.Principal, in *ByID) (*web.Reply[web.List[CustomRule]], error) {
			return web.ReplyWith(web.Transact(ctx, r.db, func(tx *postgres.Tx) (web.List[CustomRule], error) {
				list := web.List[CustomRule]{Items: []CustomRule{}}
				row, err := ReadEncounter(ctx, tx, by, in.ID, "score.read")
				if err != nil {
					return list, err
				}
				standings, err := scoring.CustomRules(ctx, tx, r.policy.Current(), row.Encounter)
				for _, standing := range standings {
					rule := standing.Rule
					list.Items = append(list.Items, CustomRule{
						Name: rule.Name, When: rule.When, Says: rule.Says, Severity: rule.Severity,
						State: standing.State, Missing: standing.Missing, Readings: clinical.Cite(tx.Now, standing.Readings...),
					})
				}
				return list, err
			}))
		})
}
