-- name: DeleteOldTextCodes :exec
DELETE FROM text_codes WHERE (number, code) IN (SELECT c.number, c.code FROM text_codes c WHERE c.sent_at < @before FOR UPDATE SKIP LOCKED);

-- It does nothing if the code is taken, or the page has one.
-- name: InsertTextCode :exec
INSERT INTO text_codes (number, code, page_id, kind, sent_at) VALUES ($1, $2, $3, $4, $5) ON CONFLICT DO NOTHING;

-- name: TextCodeOf :one
SELECT code FROM text_codes WHERE number = $1 AND page_id = $2;

-- name: TextsWithCodes :many
SELECT * FROM text_codes WHERE number = @number AND code = ANY (@codes::text[]) ORDER BY code;

-- name: WasTexted :one
SELECT EXISTS (SELECT FROM text_codes WHERE number = $1);

-- The texts to a number that may have arrived, newest first. A test's fate is not known by its page.
-- name: RecentTexts :many
SELECT c.code, c.page_id, c.kind, c.sent_at, p.acknowledged_at, p.declined_at,
       coalesce(p.kind = 'alarm' AND e.closed_at IS NULL AND p.page_request > e.answered, false)::boolean AS awaits_answer,
       EXISTS (SELECT FROM page_messages m WHERE m.page_id = c.page_id AND m.channel = @channel AND m.state = 'delivered') AS delivered
FROM text_codes c LEFT JOIN pages p ON p.id = c.page_id LEFT JOIN episodes e ON e.id = p.episode_id
WHERE c.number = @number AND c.sent_at > @since
  AND (p.id IS NULL OR EXISTS (SELECT FROM page_messages m WHERE m.page_id = c.page_id AND m.channel = @channel AND m.state <> 'failed'))
ORDER BY c.sent_at DESC, c.code;

-- name: PinTextReply :one
INSERT INTO text_replies (sid, page_ids) VALUES (@sid, coalesce(@page_ids::uuid[], '{}'))
ON CONFLICT (sid) DO UPDATE SET sid = excluded.sid RETURNING page_ids;

-- name: InsertSpokenPage :exec
INSERT INTO spoken_pages (message_id, position, page_id, kind, headline, body, called_at) VALUES ($1, $2, $3, $4, $5, $6, $7);

-- name: SpokenPages :many
SELECT * FROM spoken_pages WHERE message_id = $1 ORDER BY position;

-- name: DeleteSpokenPages :exec
DELETE FROM spoken_pages WHERE message_id = @message_id OR called_at < @before;
