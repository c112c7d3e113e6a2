package bench

import (
	"context"
	"math/rand/v2"
	"sync/atomic"
	"time"

	"github.com/google/uuid"
	"golang.org/x/sync/errgroup"

	"github.com/vigil-health/vigil/internal/platform/postgres"
)

const floorConnections = 8

const floorSchema = `
CREATE TABLE floor_readings (
    id bigserial PRIMARY KEY, encounter_id uuid NOT NULL, measure text NOT NULL, value numeric NOT NULL, effective_at timestamptz NOT NULL
);
CREATE INDEX ON floor_readings (encounter_id, measure, effective_at);
CREATE TABLE floor_outbox (id bigserial PRIMARY KEY, topic text NOT NULL, key uuid NOT NULL, value jsonb NOT NULL)`

// One statement, and so one round trip, is the least that such a commit can cost.
const floorCommit = `
WITH stored AS (
    INSERT INTO floor_readings (encounter_id, measure, value, effective_at) SELECT $1, measure, 80, now() FROM unnest($2::text[]) measure RETURNING *
)
INSERT INTO floor_outbox (topic, key, value) SELECT 'observation.recorded', encounter_id, to_jsonb(stored) FROM stored`

// Floor is the readings a second that bare Postgres commits, seven at a time, each with an outbox row.
func Floor(ctx context.Context, url string, beds int, span time.Duration) (float64, error) {
	database, err := postgres.Open(url, "bench", floorConnections)
	if err != nil {
		return 0, err
	}
	defer database.Close()
	if _, err := database.Exec(ctx, floorSchema); err != nil {
		return 0, err
	}
	encounters := make([]uuid.UUID, beds)
	for i := range encounters {
		encounters[i] = uuid.New()
	}
	var measures []string
	for _, sign := range signs {
		measures = append(measures, string(sign.measure))
	}
	var commits atomic.Int64
	var writers errgroup.Group
	started := time.Now()
	for range floorConnections {
		writers.Go(func() error {
			for time.Since(started) < span {
				if _, err := database.Exec(ctx, floorCommit, encounters[rand.N(beds)], measures); err != nil {
					return err
				}
				commits.Add(1)
			}
			return nil
		})
	}
	if err := writers.Wait(); err != nil {
		return 0, err
	}
	rate := float64(commits.Load()*setSize) / time.Since(started).Seconds()
	_, err = database.Exec(ctx, "DROP TABLE floor_readings, floor_outbox")
	return rate, err
}
