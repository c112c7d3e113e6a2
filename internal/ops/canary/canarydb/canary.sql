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

-- name: ClearStage :exec
DELETE FROM canary_stages WHERE stage = $1;

-- Adds those that are stuck, and removes those that are not listed.
-- name: NoteStuckPartitions :exec
WITH listed AS (
    SELECT unnest(@groups::text[]) AS consumer_group, unnest(@topics::text[]) AS topic,
           unnest(@partitions::integer[]) AS number, unnest(@stuck::boolean[]) AS is_stuck
), moving AS (
    DELETE FROM stuck_partitions s
    WHERE NOT EXISTS (SELECT FROM listed l WHERE l.consumer_group = s.consumer_group AND l.topic = s.topic AND l.number = s.partition)
)
INSERT INTO stuck_partitions (consumer_group, topic, partition)
SELECT l.consumer_group, l.topic, l.number FROM listed l WHERE l.is_stuck ORDER BY 1, 2, 3
ON CONFLICT DO NOTHING;

-- name: FirstStuckPartitions :many
SELECT DISTINCT ON (consumer_group) consumer_group, topic, partition, count(*) OVER (PARTITION BY consumer_group) AS total
FROM stuck_partitions ORDER BY consumer_group, topic, partition;
