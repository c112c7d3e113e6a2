-- name: InsertResponse :exec
INSERT INTO responses (id, encounter_id, page_id, step, choice, note, actor, at, recorded_at, answered, withdraws)
VALUES ($1, $2, $3, $4, $5, $6, $7, $8, $9, $10, $11);

-- name: GetResponse :one
SELECT * FROM response_steps WHERE id = $1 AND encounter_id = $2;

-- name: ListResponses :many
SELECT * FROM response_steps r WHERE r.encounter_id = @encounter_id AND (r.recorded_at, r.id) > (@after_time::timestamptz, @after_id::uuid)
ORDER BY r.recorded_at, r.id LIMIT @row_limit;

-- name: RecentResponses :many
SELECT r.* FROM unnest(@encounter_ids::uuid[]) AS stay (id),
LATERAL (SELECT * FROM response_steps x WHERE x.encounter_id = stay.id AND x.recorded_at >= @since::timestamptz
         ORDER BY x.recorded_at DESC, x.id DESC LIMIT @each::integer) r
ORDER BY r.recorded_at, r.id;

-- name: ResponsesSince :many
SELECT * FROM response_steps WHERE encounter_id = @encounter_id AND recorded_at >= @since ORDER BY recorded_at, id;
