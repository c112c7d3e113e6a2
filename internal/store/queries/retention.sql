-- name: ExpireMessages :execrows
DELETE FROM inbound_messages WHERE id = ANY (ARRAY(
    SELECT m.id FROM inbound_messages m WHERE m.status = 'applied' AND m.received_at < @before LIMIT @row_limit FOR UPDATE SKIP LOCKED));

-- name: ExpireIdempotencyKeys :execrows
DELETE FROM idempotency_keys WHERE (actor, key) IN (
    SELECT k.actor, k.key FROM idempotency_keys k WHERE k.created_at < @before LIMIT @row_limit FOR UPDATE SKIP LOCKED);
