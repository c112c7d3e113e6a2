-- name: InsertPage :exec
INSERT INTO pages (id, episode_id, encounter_id, summons, step, recipient, created_at) VALUES ($1, $2, $3, $4, $5, $6, $7)
ON CONFLICT (id) DO NOTHING;

-- name: GetPage :one
SELECT * FROM pages WHERE id = $1;

-- name: MarkPageDelivered :exec
UPDATE pages SET delivered_at = @at::timestamptz WHERE id = @id AND delivered_at IS NULL;

-- name: PagingAlerts :many
SELECT * FROM alerts WHERE subject_id = $1 AND ended_at IS NULL AND pages ORDER BY id;

-- name: ListPages :many
SELECT * FROM pages
WHERE (created_at, id) > (@after_time::timestamptz, @after_id::uuid)
  AND (sqlc.narg(encounter_id)::uuid IS NULL OR encounter_id = sqlc.narg(encounter_id))
ORDER BY created_at, id LIMIT @row_limit;
