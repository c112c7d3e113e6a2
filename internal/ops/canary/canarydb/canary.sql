-- Of all the processes that ask, one is told to send.
-- name: ClaimCanary :execrows
INSERT INTO canary_stages AS s (stage, reached) VALUES ('sender', @now)
ON CONFLICT (stage) DO UPDATE SET reached = excluded.reached WHERE s.reached <= @due_if_before::timestamptz;

-- name: AwaitCanary :exec
INSERT INTO canary_stages AS s (stage, reached, awaited_since)
SELECT unnest(@stages::text[]), 'epoch', @now::timestamptz
ON CONFLICT (stage) DO UPDATE SET awaited_since = coalesce(s.awaited_since, excluded.awaited_since);

-- A stage that gets an old canary still owes the one that was sent next.
-- name: SightCanary :execrows
UPDATE canary_stages s
SET reached = @sent_at,
    awaited_since = (SELECT least(@next_sent_at::timestamptz, sender.reached) FROM canary_stages sender
                     WHERE sender.stage = 'sender' AND sender.reached > @sent_at)
WHERE s.stage = @stage AND s.reached < @sent_at;

-- name: CanaryStages :many
SELECT * FROM canary_stages WHERE stage = ANY (@stages::text[]) ORDER BY stage;

-- Each stretch of a rescoring renews its lease.
-- name: ScorersWithStuckRescoring :many
SELECT DISTINCT scorer FROM scorer_cursors WHERE scorer = ANY (@scorers::text[]) AND rescoring_lease < @before::timestamptz ORDER BY scorer;
