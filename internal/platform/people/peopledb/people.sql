-- Whoever may add a person holds this, so that two requests do not each add the same one.
-- name: LockPeople :exec
SELECT pg_advisory_xact_lock(hashtext('people'), 0);

-- name: LockPerson :exec
SELECT FROM people WHERE id = $1 FOR NO KEY UPDATE;

-- name: AllPeople :many
SELECT * FROM people WHERE merged_into IS NULL ORDER BY id;

-- name: ListPeople :many
SELECT * FROM people WHERE merged_into IS NULL AND id > @after ORDER BY id LIMIT @row_limit;

-- name: PeopleByID :many
SELECT given.id AS given_id, sqlc.embed(p) FROM people given JOIN people p ON p.id = coalesce(given.merged_into, given.id)
WHERE given.id = ANY (@ids::uuid[]);

-- name: PersonByIdentity :one
SELECT * FROM people WHERE identity = @identity::text;

-- name: InsertPerson :one
INSERT INTO people (id, name, email, phone, identity, username) VALUES ($1, $2, $3, $4, $5, $6) RETURNING *;

-- name: UpdatePerson :one
UPDATE people SET name = $3, also = $4, email = $5, phone = $6, channels = $7, identity = $8, username = $9, version = version + 1
WHERE id = $1 AND version = $2 RETURNING *;

-- name: MergePerson :exec
UPDATE people SET merged_into = @kept::uuid, version = version + 1 WHERE id = @id::uuid OR merged_into = @id::uuid;

-- name: ReleaseIdentity :exec
UPDATE people SET identity = NULL, version = version + 1 WHERE identity = @identity::text;

-- name: MoveDevices :exec
UPDATE devices SET person_id = @owner::uuid WHERE person_id = @was::uuid;
