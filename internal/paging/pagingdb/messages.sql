-- name: InsertPageMessage :exec
INSERT INTO page_messages (id, page_id, channel, phone, sent_at, follow_at)
SELECT @id, unnest(@page_ids::uuid[]), @channel, @phone, @sent_at, sqlc.narg(follow_at)
ON CONFLICT DO NOTHING;

-- name: InsertTestMessage :exec
INSERT INTO page_messages (id, channel, phone, sent_at) VALUES ($1, $2, '', $3);

-- name: DeleteOldTestMessages :exec
DELETE FROM page_messages WHERE page_id IS NULL AND sent_at < $1;

-- A receipt may have come first.
-- name: AcceptPageMessage :exec
UPDATE page_messages SET state = 'accepted' WHERE id = $1 AND page_id = $2 AND state = 'sending';

-- name: SettlePageMessage :execrows
UPDATE page_messages SET state = @state, error = @error, follow_at = CASE WHEN follow_at IS NOT NULL THEN now() END
WHERE id = @id AND page_id IS NOT DISTINCT FROM sqlc.narg(page_id) AND state NOT IN ('delivered', @state);

-- name: MessageParts :many
SELECT * FROM page_messages WHERE id = $1 AND channel = $2 ORDER BY page_id;

-- name: MessagesOfPage :many
SELECT * FROM page_messages WHERE page_id = $1 ORDER BY sent_at DESC;

-- name: AwaitedMessage :one
SELECT m.state, m.error, p.status, (p.acknowledged_at IS NOT NULL OR p.declined_at IS NOT NULL)::boolean AS answered,
       (p.kind = 'alarm' AND (e.closed_at IS NOT NULL OR p.page_request <= e.answered))::boolean AS overtaken
FROM page_messages m JOIN pages p ON p.id = m.page_id JOIN episodes e ON e.id = p.episode_id
WHERE m.id = $1 AND m.page_id = $2;

-- name: AlarmsSentTo :many
SELECT p.id FROM pages p
WHERE p.kind = 'alarm' AND p.id IN (
    SELECT m.page_id FROM page_messages m WHERE m.phone = @phone AND m.phone <> '' AND m.channel = @channel AND m.sent_at >= @since)
ORDER BY p.created_at DESC, p.id;

-- name: NoteCallback :execrows
INSERT INTO page_callbacks (channel, event_id, page_id) VALUES ($1, $2, $3) ON CONFLICT DO NOTHING;

-- Each is put off as it is taken, so that one pager tells the service, and another does if that fails.
-- name: TakeFollowUps :many
WITH due AS (
    SELECT m.id, m.page_id, s.outcome FROM page_messages m JOIN pages p ON p.id = m.page_id JOIN episodes e ON e.id = p.episode_id,
    LATERAL (SELECT CASE
        WHEN e.closed_at IS NOT NULL OR p.declined_at IS NOT NULL OR p.page_request <= e.answered
             AND e.answered < e.last_page_request THEN 'ended'
        WHEN p.page_request <= e.answered OR p.acknowledged_at IS NOT NULL THEN 'answered'
        ELSE '' END AS outcome) s
    WHERE m.follow_at <= now() AND m.channel = @channel AND s.outcome NOT IN ('', m.followed)
    ORDER BY m.follow_at LIMIT @row_limit FOR NO KEY UPDATE OF m SKIP LOCKED
), taken AS (
    UPDATE page_messages m SET follow_at = now() + make_interval(secs => @seconds) FROM due
    WHERE m.id = due.id AND m.page_id = due.page_id RETURNING m.id, m.page_id, due.outcome
)
SELECT page_id::uuid, outcome::text, array_agg(id)::uuid[] AS message_ids FROM taken GROUP BY page_id, outcome;

-- name: MarkFollowed :exec
UPDATE page_messages SET followed = @followed, follow_at = CASE WHEN @followed::text <> 'ended' THEN now() END
WHERE id = ANY (@ids::uuid[]) AND page_id = @page_id::uuid;
