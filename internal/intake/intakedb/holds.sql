-- name: ListHeldMessages :many
SELECT m.id, m.format, m.sender, m.control_id, m.event, m.received_at, m.repeats, m.status, m.notes FROM inbound_messages m
WHERE m.status = 'held' AND m.id < @before AND (@sender::text = '' OR m.sender = @sender)
  AND (@cause::text = '' AND @code::text = '' OR EXISTS (
      SELECT FROM holds h WHERE h.message_id = m.id AND (@cause::text = '' OR h.cause = @cause) AND (@code::text = '' OR h.code = @code) OFFSET 0))
ORDER BY m.id DESC LIMIT @row_limit;

-- The critical ones come first.
-- name: RowsOfHeldMessages :many
SELECT r.* FROM (SELECT unnest(@ids::uuid[]) AS id) wanted
CROSS JOIN LATERAL (
    SELECT * FROM held_results h
    WHERE h.message_id = wanted.id AND NOT h.superseded AND (h.encounter_id IS NULL OR h.cause IN ('unmapped', 'unreadable'))
    ORDER BY h.critical DESC, h.position LIMIT @row_limit) r;

-- name: CountHeldMessages :one
SELECT count(*) FROM (SELECT 1 FROM inbound_messages WHERE status = 'held' LIMIT @row_limit) counted;

-- name: CountHolds :many
SELECT h.sender, h.cause, h.code, max(h.label)::text AS label, count(DISTINCT h.message_id) AS messages, count(h.result_id) AS results,
       count(*) FILTER (WHERE h.critical) AS critical
FROM (SELECT m.id FROM inbound_messages m WHERE m.status = 'held' ORDER BY m.id DESC LIMIT @most_messages) newest
CROSS JOIN LATERAL (SELECT * FROM holds x WHERE x.message_id = newest.id OFFSET 0) h
GROUP BY h.sender, h.cause, h.code ORDER BY critical DESC, messages DESC, h.sender, h.cause, h.code LIMIT @row_limit;

-- name: LockHeldMessages :many
SELECT id FROM inbound_messages WHERE id = ANY (@ids::uuid[]) AND status = 'held' ORDER BY id FOR NO KEY UPDATE;

-- A row is paging for as long as the alert that quotes it has not ended.
-- name: HoldsOfMessages :many
SELECT h.message_id, h.cause, h.code, r.id AS result_id, r.encounter_id,
       (coalesce(r.critical AND EXISTS (
            SELECT FROM alerts a WHERE a.subject_id = r.encounter_id AND a.rule = 'unreadable_result' AND a.ended_at IS NULL), false)
        OR r.encounter_id IS NULL AND EXISTS (SELECT FROM alerts a WHERE a.subject_id = h.message_id AND a.ended_at IS NULL))::boolean AS paging
FROM holds h LEFT JOIN held_results r ON r.id = h.result_id
WHERE h.message_id = ANY (@ids::uuid[]);

-- name: MessageOfHeldResult :one
SELECT message_id FROM held_results WHERE id = $1;

-- name: DismissHeldResults :exec
UPDATE held_results SET superseded = true, dismissed = true WHERE id = ANY (@ids::uuid[]);

-- name: SettleDismissedMessages :exec
UPDATE inbound_messages SET status = 'applied', awaits = '{}', due = false, notes = array_append(notes, @note::text) WHERE id = ANY (@ids::uuid[]);
