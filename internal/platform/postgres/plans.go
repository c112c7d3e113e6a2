package postgres

import (
	"context"

	"github.com/jackc/pgx/v5"
)

// A generic plan cannot know which filters were given, so it walks the primary key. So may a custom one, to read pages in order:
// it takes matches to be spread evenly, when open alerts and new wards all lie at one end. With pages free, it counts rows alone,
// and takes the index that meets the most filters.
const planByValue = `SELECT set_config('vigil.usual_plans', current_setting('plan_cache_mode'), true),
set_config('plan_cache_mode', 'force_custom_plan', true),
set_config('seq_page_cost', '0', true), set_config('random_page_cost', '0', true)`

// NULL gives the server's default, and not the pool's tuning.
const planAsUsual = `SELECT set_config('plan_cache_mode', current_setting('vigil.usual_plans'), true),
set_config('seq_page_cost', NULL, true), set_config('random_page_cost', NULL, true)`

// ByValue is for a list with optional filters. Its query is planned for the values that it was given, on any pool and with no
// further round trip.
func ByValue(db Querier) Querier { return byValue{db} }

type byValue struct{ Querier }

func (b byValue) Query(ctx context.Context, sql string, args ...any) (pgx.Rows, error) {
	var batch pgx.Batch
	batch.Queue(planByValue)
	batch.Queue(sql, args...)
	batch.Queue(planAsUsual)
	results := b.SendBatch(ctx, &batch)
	if _, err := results.Exec(); err != nil {
		return nil, closeAfter(results, err)
	}
	rows, err := results.Query()
	if err != nil {
		return nil, closeAfter(results, err)
	}
	return closingRows{rows, results}, nil
}
