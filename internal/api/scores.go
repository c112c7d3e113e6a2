package api

import (
	"context"
	"time"

	"github.com/vigil-health/vigil/internal/auth"
	"github.com/vigil-health/vigil/internal/clinical"
	"github.com/vigil-health/vigil/internal/scoring"
	"github.com/vigil-health/vigil/internal/store"
	"github.com/vigil-health/vigil/internal/store/db"
	"github.com/vigil-health/vigil/internal/web"
)

type scoreQuery struct {
	ByID
	web.ListParams
	Name clinical.ScoreName `path:"name" enum:"news2,qsofa,gcs,sofa"`
}

func (r routes) scores(router *web.Router) {
	web.Route(router, web.Operation{Route: "GET /encounters/{id}/scores", Summary: "Read the latest scores; each is null until it has been given", Roles: web.Clinical},
		func(ctx context.Context, by auth.Principal, in *ByID) (*web.Reply[*scoring.Scores], error) {
			return web.ReplyWith(web.Transact(ctx, r.db, func(tx *store.Tx) (*scoring.Scores, error) {
				row, err := ReadEncounter(ctx, tx, by, in.ID, "score.read")
				if err != nil {
					return nil, err
				}
				latest, err := scoring.Latest(ctx, tx.Queries, &r.policy.Rules, []db.Encounter{row.Encounter}, tx.Now)
				return latest[in.ID], err
			}))
		})

	web.Route(router, web.Operation{Route: "GET /encounters/{id}/scores/{name}", Summary: "List one score's history, oldest first", Roles: web.Clinical},
		func(ctx context.Context, by auth.Principal, in *scoreQuery) (*web.Reply[web.List[clinical.Score]], error) {
			after, err := web.After(in.ListParams, time.Time{})
			if err != nil {
				return nil, err
			}
			return web.ReplyWith(web.Transact(ctx, r.db, func(tx *store.Tx) (list web.List[clinical.Score], err error) {
				if _, err := ReadEncounter(ctx, tx, by, in.ID, "score.read"); err != nil {
					return list, err
				}
				rows, err := tx.ScoreHistory(ctx, db.ScoreHistoryParams{EncounterID: in.ID, Name: in.Name, After: after, RowLimit: in.Fetch()})
				if err != nil {
					return list, err
				}
				return web.Paginate(in.ListParams, rows, func(s clinical.Score) clinical.Score { return s }, func(s clinical.Score) time.Time { return s.At })
			}))
		})
}
