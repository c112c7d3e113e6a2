package api

import (
	"context"
	"slices"
	"strconv"

	"github.com/vigil-health/vigil/internal/platform/auth"
	"github.com/vigil-health/vigil/internal/platform/wards"
	"github.com/vigil-health/vigil/internal/web"
)

// WardSummary is a ward, with its site and how many patients it has.
type WardSummary wards.Summary

type wardQuery struct {
	web.ListParams
	Known string `query:"known" enum:"true,false" doc:"Only those that the policy names, or only the others."`
}

func (r routes) wards(router *web.Router) {
	web.Route(router, web.Operation{
		Route: "GET /wards", Summary: "List the wards that the policy names, and all others that have been seen", Roles: policyReaders,
	}, r.listWards)
}

func (r routes) listWards(ctx context.Context, _ auth.Principal, in *wardQuery) (*web.Reply[web.List[WardSummary]], error) {
	view := func(ward wards.Summary) WardSummary { return WardSummary(ward) }
	position := func(ward wards.Summary) string { return ward.Name }
	return web.Page(in.ListParams, "", view, position, func(after string) ([]wards.Summary, error) {
		all, err := wards.List(ctx, r.db, r.policy.Current())
		if err != nil {
			return nil, err
		}
		wanted := slices.DeleteFunc(all, func(ward wards.Summary) bool {
			return ward.Name <= after || in.Known != "" && in.Known != strconv.FormatBool(ward.Known)
		})
		return wanted[:min(len(wanted), int(in.Fetch()))], nil
	})
}
