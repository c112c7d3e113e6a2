-- name: InsertShift :exec
INSERT INTO rota_shifts (id, role, ward, weekdays, start_minute, end_minute, holders, first_day, turn_days, version)
VALUES ($1, $2, $3, $4, $5, $6, $7, $8, $9, $10);

-- name: UpdateShift :exec
UPDATE rota_shifts SET role = $2, ward = $3, weekdays = $4, start_minute = $5, end_minute = $6, holders = $7, first_day = $8, turn_days = $9, version = $10
WHERE id = $1;

-- name: LockShift :one
SELECT * FROM rota_shifts WHERE id = $1 FOR UPDATE;

-- name: DeleteShift :exec
DELETE FROM rota_shifts WHERE id = $1;

-- name: ListShifts :many
SELECT * FROM rota_shifts WHERE id > @after ORDER BY id LIMIT @row_limit;

-- name: ShiftsCovering :many
SELECT * FROM rota_shifts WHERE (@every_ward::boolean OR ward = '' OR ward = ANY (@spellings::text[])) ORDER BY id;

-- name: InsertOverride :exec
INSERT INTO rota_overrides (id, role, ward, starts_at, ends_at, holders, instead_of, extra, version) VALUES ($1, $2, $3, $4, $5, $6, $7, $8, $9);

-- name: UpdateOverride :exec
UPDATE rota_overrides SET role = $2, ward = $3, starts_at = $4, ends_at = $5, holders = $6, instead_of = $7, extra = $8, version = $9 WHERE id = $1;

-- name: LockOverride :one
SELECT * FROM rota_overrides WHERE id = $1 FOR UPDATE;

-- name: DeleteOverride :exec
DELETE FROM rota_overrides WHERE id = $1;

-- Those that have not ended are found first, since they come last in id order.
-- name: ListOverrides :many
SELECT * FROM rota_overrides WHERE id = ANY (ARRAY(SELECT o.id FROM rota_overrides o WHERE o.ends_at > @now)) AND rota_overrides.id > @after
ORDER BY id LIMIT @row_limit;

-- name: OverridesCovering :many
SELECT * FROM rota_overrides
WHERE (@every_ward::boolean OR ward = '' OR ward = ANY (@spellings::text[]))
  AND tstzrange(starts_at, ends_at) && tstzrange(@since::timestamptz, @until::timestamptz)
ORDER BY id;

-- name: ImportedShiftsCovering :many
SELECT * FROM rota_imported_shifts
WHERE (@every_ward::boolean OR ward = '' OR ward = ANY (@spellings::text[]))
  AND tstzrange(starts_at, ends_at) && tstzrange(@since::timestamptz, @until::timestamptz)
ORDER BY id;

-- name: InsertRotaGap :exec
INSERT INTO rota_gaps (episode_id, call, role, ward, at) VALUES ($1, $2, $3, $4, $5);

-- name: ListRotaGaps :many
SELECT * FROM rota_gaps WHERE id < @before ORDER BY id DESC LIMIT @row_limit;

-- name: RolesWithShifts :many
SELECT DISTINCT role FROM rota_shifts;

-- name: ImportedShiftsOfSeries :many
SELECT * FROM rota_imported_shifts WHERE series = @series AND starts_at >= @since ORDER BY starts_at, id;

-- name: InsertImportedShifts :copyfrom
INSERT INTO rota_imported_shifts (id, series, event, role, ward, person_id, email, phone, starts_at, ends_at) VALUES ($1, $2, $3, $4, $5, $6, $7, $8, $9, $10);

-- name: DeleteImportedShifts :exec
DELETE FROM rota_imported_shifts WHERE id = ANY (@ids::uuid[]);

-- name: LockRotaWarnings :one
SELECT told, told_at FROM rota_warnings FOR UPDATE;

-- name: SaveRotaWarnings :exec
UPDATE rota_warnings SET told = $1, told_at = $2;
