-- name: InsertShift :exec
INSERT INTO rota_shifts (id, role, ward, person, email, phone, weekdays, start_minute, end_minute) VALUES ($1, $2, $3, $4, $5, $6, $7, $8, $9);

-- name: DeleteShift :execrows
DELETE FROM rota_shifts WHERE id = $1;

-- name: ListShifts :many
SELECT * FROM rota_shifts WHERE id > @after ORDER BY id LIMIT @row_limit;

-- name: ShiftsCovering :many
SELECT * FROM rota_shifts WHERE (ward = '' OR ward = ANY (@spellings::text[])) ORDER BY id;

-- name: InsertOverride :exec
INSERT INTO rota_overrides (id, role, ward, person, email, phone, starts_at, ends_at) VALUES ($1, $2, $3, $4, $5, $6, $7, $8);

-- name: DeleteOverride :execrows
DELETE FROM rota_overrides WHERE id = $1;

-- Those that have not ended are found first, since they come last in id order.
-- name: ListOverrides :many
SELECT * FROM rota_overrides WHERE id = ANY (ARRAY(SELECT o.id FROM rota_overrides o WHERE o.ends_at > @now)) AND rota_overrides.id > @after
ORDER BY id LIMIT @row_limit;

-- name: OverridesCovering :many
SELECT * FROM rota_overrides WHERE (ward = '' OR ward = ANY (@spellings::text[])) AND tstzrange(starts_at, ends_at) @> sqlc.arg(at)::timestamptz ORDER BY id;

-- name: InsertRotaGap :exec
INSERT INTO rota_gaps (episode_id, call, role, ward, at) VALUES ($1, $2, $3, $4, $5);

-- name: ListRotaGaps :many
SELECT * FROM rota_gaps WHERE id < @before ORDER BY id DESC LIMIT @row_limit;

-- name: RolesWithShifts :many
SELECT DISTINCT role FROM rota_shifts;
