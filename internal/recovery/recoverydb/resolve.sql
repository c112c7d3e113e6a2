-- name: ResolveCase :one
UPDATE cases SET status = 'resolved', retry_at = NULL, closed_at = $2, version = version + 1 WHERE id = $1 AND closed_at IS NULL
RETURNING consumer_group, topic, cause, retries;
