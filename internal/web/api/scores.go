package api

import (
	"context"
	"encoding/json"
	"fmt"
	"reflect"
	"slices"
	"time"

	"github.com/danielgtaylor/huma/v2"

	"github.com/vigil-health/vigil/internal/chart"
	"github.com/vigil-health/vigil/internal/clinical"
	"github.com/vigil-health/vigil/internal/clinical/rules"
	"github.com/vigil-health/vigil/internal/monitor/scoring"
	"github.com/vigil-health/vigil/internal/monitor/scoring/scoringdb"
	"github.com/vigil-health/vigil/internal/platform/auth"
	"github.com/vigil-health/vigil/internal/platform/postgres"
	"github.com/vigil-health/vigil/internal/platform/postgres/models"
	"github.com/vigil-health/vigil/internal/problem"
	"github.com/vigil-health/vigil/internal/web"
)

type scoreQuery struct {
	OfStay
	Name clinical.ScoreName `path:"name" doc:"A key of the latest scores, such as news2, pews or sofa."`
}

// Scores are a stay's latest, each under its name. One that was never given is null.
type Scores struct {
	Primary clinical.ScoreName
	ByName  map[clinical.ScoreName]*scoring.Current
}

const primaryKey = "primary"

// MarshalJSON puts the scores beside the name of the primary one.
func (s Scores) MarshalJSON() ([]byte, error) {
	fields := map[clinical.ScoreName]any{primaryKey: s.Primary}
	for _, name := range rules.ScoreNames() {
		fields[name] = s.ByName[name]
	}
	return json.Marshal(fields)
}

// UnmarshalJSON reads what MarshalJSON wrote.
func (s *Scores) UnmarshalJSON(data []byte) error {
	var fields map[clinical.ScoreName]json.RawMessage
	if err := json.Unmarshal(data, &fields); err != nil {
		return err
	}
	s.ByName = map[clinical.ScoreName]*scoring.Current{}
	for name, field := range fields {
		if name == primaryKey {
			continue
		}
		var current *scoring.Current
		if err := json.Unmarshal(field, &current); err != nil {
			return fmt.Errorf("read %s: %w", name, err)
		}
		s.ByName[name] = current
	}
	return json.Unmarshal(fields[primaryKey], &s.Primary)
}

// Schema describes Scores to OpenAPI.
func (Scores) Schema(registry huma.Registry) *huma.Schema {
	schema := &huma.Schema{Type: huma.TypeObject, Required: []string{primaryKey}, Properties: map[string]*huma.Schema{
		primaryKey: {Type: huma.TypeString, Description: "The name of the early warning score that applies to the patient."},
	}}
	for _, name := range rules.ScoreNames() {
		if table := name.Table(); table == nil || !table.Own {
			schema.Properties[string(name)] = registry.Schema(reflect.TypeFor[scoring.Current](), true, "")
		}
	}
	// The hospital's own scores are not named, so that the document holds under every policy.
	schema.AdditionalProperties = registry.Schema(reflect.TypeFor[scoring.Current](), true, "")
	return schema
}

func (r routes) scores(router *web.Router) {
	web.Route(router, web.Operation{
		Route: "GET /encounters/{id}/scores", Summary: "Read the latest scores; each is null until it has been given", Roles: web.Recorders,
	},
		func(ctx context.Context, by auth.Principal, in *ByID) (*web.Reply[Scores], error) {
			return web.ReplyWith(web.Transact(ctx, r.db, func(tx *postgres.Tx) (Scores, error) {
				row, err := ReadEncounter(ctx, tx, by, in.ID, "score.read")
				if err != nil {
					return Scores{}, err
				}
				latest, err := scoring.Latest(ctx, tx, r.policy.Current(), []models.Encounter{row.Encounter}, tx.Now)
				if err != nil {
					return Scores{}, err
				}
				return Scores{Primary: latest[in.ID].Primary, ByName: latest[in.ID].ByName}, nil
			}))
		})

	web.Route(router, web.Operation{
		Route: "GET /encounters/{id}/scores/{name}", Summary: "List one score's history, oldest first", Roles: web.Recorders,
	},
		func(ctx context.Context, by auth.Principal, in *scoreQuery) (*web.Reply[web.List[clinical.Score]], error) {
			if !slices.Contains(rules.ScoreNames(), in.Name) {
				return nil, problem.Invalid("name", "%.40q is not a score: use one of %v", in.Name, rules.ScoreNames())
			}
			position := func(score clinical.Score) time.Time { return score.At }
			query := func(tx *postgres.Tx, after time.Time) ([]clinical.Score, error) {
				rows, err := scoringdb.New(tx).ScoreHistory(ctx, scoringdb.ScoreHistoryParams{EncounterID: in.ID, Name: in.Name, After: after, RowLimit: in.Fetch()})
				if err != nil {
					return nil, err
				}
				return chart.Scores(rows)
			}
			return listOfStay(ctx, r.db, by, "score.read", in.OfStay, web.Itself, position, query)
		})
}
