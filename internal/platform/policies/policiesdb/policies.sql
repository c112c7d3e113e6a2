-- name: LatestVersion :one
SELECT coalesce(max(version), 0)::integer FROM policies;

-- name: GetPolicy :one
SELECT * FROM policies WHERE version = $1;

-- name: LastFromSource :one
SELECT * FROM policies WHERE source = $1 ORDER BY version DESC LIMIT 1;

-- name: ListPolicies :many
SELECT version, applied_at, applied_by, source FROM policies WHERE version < @before ORDER BY version DESC LIMIT @row_limit;

-- name: InsertPolicy :execrows
INSERT INTO policies (version, applied_at, applied_by, source, yaml, keeps) VALUES ($1, $2, $3, $4, $5, $6) ON CONFLICT DO NOTHING;
