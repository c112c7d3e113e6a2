-- name: OwnedCase :one
SELECT * FROM cases WHERE owner_id = @owner_id::uuid AND status <> 'resolved' LIMIT 1;

-- name: LockOwnedCase :one
SELECT * FROM cases WHERE owner_id = @owner_id::uuid AND status <> 'resolved' LIMIT 1 FOR NO KEY UPDATE;

-- name: LeaveCaseToOwner :exec
UPDATE cases SET owner_id = @owner_id::uuid, retry_at = NULL, version = version + 1 WHERE id = @id AND closed_at IS NULL;
