package api

import (
	"context"
	"time"

	"github.com/vigil-health/vigil/internal/intake/intakedb"
	"github.com/vigil-health/vigil/internal/platform/auth"
	"github.com/vigil-health/vigil/internal/platform/policies"
	"github.com/vigil-health/vigil/internal/platform/postgres"
	"github.com/vigil-health/vigil/internal/platform/postgres/models"
	"github.com/vigil-health/vigil/internal/web"
)

// UnlistedTreatmentCode is a sender's code for a drug, a route or a culture that is in no set.
type UnlistedTreatmentCode struct {
	Sender      string    `json:"sender"`
	System      string    `json:"system"`
	Code        string    `json:"code"`
	Label       string    `json:"label"`
	Intravenous bool      `json:"intravenous" doc:"It is a drug that has been given intravenously."`
	Seen        int64     `json:"seen"`
	LastSeen    time.Time `json:"last_seen"`
}

// TreatmentCodeQuery narrows the unlisted codes.
type TreatmentCodeQuery struct {
	web.ListParams
	Sender      string `query:"sender" maxLength:"500"`
	Intravenous bool   `query:"intravenous" doc:"Only drugs that have been given intravenously."`
}

func (r routes) treatmentCodes(router *web.Router) {
	web.Route(router, web.Operation{
		Route: "GET /unlisted-treatment-codes", Summary: "List the codes of drugs, routes and cultures that are in no set", Roles: web.Operators,
	},
		func(ctx context.Context, _ auth.Principal, in *TreatmentCodeQuery) (*web.Reply[web.List[UnlistedTreatmentCode]], error) {
			return ListUnlistedTreatmentCodes(ctx, router.DB, r.policy, *in)
		})
}

// ListUnlistedTreatmentCodes leaves out those that the policy has since come to list.
func ListUnlistedTreatmentCodes(
	ctx context.Context, db postgres.Querier, hospital *policies.Live, in TreatmentCodeQuery,
) (*web.Reply[web.List[UnlistedTreatmentCode]], error) {
	show := func(row models.UnlistedTreatmentCode) UnlistedTreatmentCode { return UnlistedTreatmentCode(row) }
	cursor := func(row models.UnlistedTreatmentCode) [3]string { return [3]string{row.Sender, row.System, row.Code} }
	return web.Page(in.ListParams, [3]string{}, show, cursor,
		func(after [3]string) ([]models.UnlistedTreatmentCode, error) {
			return intakedb.New(db).ListUnlistedTreatmentCodes(ctx, intakedb.ListUnlistedTreatmentCodesParams{
				AfterSender: after[0], AfterSystem: after[1], AfterCode: after[2], Sender: in.Sender, OnlyIntravenous: in.Intravenous,
				Listed: hospital.Current().Treatments.Listed(), RowLimit: in.Fetch(),
			})
		})
}
