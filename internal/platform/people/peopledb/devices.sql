-- name: InsertPushKey :exec
INSERT INTO push_key (private_key, public_key) VALUES ($1, $2) ON CONFLICT DO NOTHING;

-- name: PushKey :one
SELECT private_key, public_key FROM push_key;

-- name: DevicesOf :many
SELECT * FROM devices WHERE person_id = $1 ORDER BY added_at, id;

-- name: DeleteEndpointOfOthers :many
DELETE FROM devices WHERE endpoint = $1 AND person_id <> $2 RETURNING *;

-- name: SaveDevice :one
INSERT INTO devices (id, person_id, signed_in_as, name, endpoint, p256dh, auth, added_at) VALUES ($1, $2, $3, $4, $5, $6, $7, $8)
ON CONFLICT (endpoint) DO UPDATE SET signed_in_as = excluded.signed_in_as, name = excluded.name, p256dh = excluded.p256dh, auth = excluded.auth
WHERE devices.person_id = excluded.person_id
RETURNING *;

-- name: DeleteOwnDevice :many
DELETE FROM devices WHERE id = $1 AND person_id = $2 RETURNING *;

-- name: DeleteDeviceUnlessOf :many
DELETE FROM devices d WHERE d.id = @id AND NOT EXISTS (SELECT FROM people p WHERE p.id = d.person_id AND p.identity = @identity::text) RETURNING d.*;

-- name: DeleteDevicesSignedInAs :many
DELETE FROM devices WHERE signed_in_as = $1 RETURNING *;

-- name: MarkDeviceReached :execrows
UPDATE devices SET reached_at = @at::timestamptz WHERE id = @id;
