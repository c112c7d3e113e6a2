-- name: PlacesOfGroup :many
SELECT topic, partition, topic_id, next_offset, end_offset FROM group_places WHERE consumer_group = @consumer_group;

-- name: SavePlaces :exec
INSERT INTO group_places (consumer_group, topic, partition, topic_id, next_offset, end_offset)
SELECT @consumer_group, unnest(@topics::text[]), unnest(@partitions::integer[]), unnest(@topic_ids::uuid[]),
    unnest(@next_offsets::bigint[]), unnest(@end_offsets::bigint[])
ORDER BY 2, 3
ON CONFLICT (consumer_group, topic, partition) DO UPDATE
SET topic_id = excluded.topic_id, next_offset = excluded.next_offset, end_offset = excluded.end_offset;

-- Places only go forward here, and only on the topic that they were taken on: what a group has yet to find must stay.
-- name: AdvancePlaces :exec
WITH seen AS (
    SELECT unnest(@groups::text[]) AS consumer_group, unnest(@topics::text[]) AS topic, unnest(@partitions::integer[]) AS partition,
        unnest(@topic_ids::uuid[]) AS topic_id, unnest(@next_offsets::bigint[]) AS next_offset, unnest(@end_offsets::bigint[]) AS end_offset
), behind AS (
    SELECT seen.consumer_group, seen.topic, seen.partition, seen.next_offset, seen.end_offset
    FROM group_places p JOIN seen USING (consumer_group, topic, partition, topic_id)
    WHERE p.next_offset < seen.next_offset OR p.end_offset < seen.end_offset
    FOR UPDATE OF p SKIP LOCKED
)
UPDATE group_places p
SET next_offset = greatest(p.next_offset, behind.next_offset), end_offset = greatest(p.end_offset, behind.end_offset)
FROM behind WHERE p.consumer_group = behind.consumer_group AND p.topic = behind.topic AND p.partition = behind.partition;

-- name: InsertLoss :exec
INSERT INTO lost_events (consumer_group, topic, cause, events, found_at) VALUES (@consumer_group, @topic, @cause, @events, @found_at);

-- Marks every loss as told, if any is news: it has waited for others to gather, and its like has not been told lately.
-- name: MarkLossesTold :execrows
UPDATE lost_events SET told_at = @now::timestamptz
WHERE told_at IS NULL AND EXISTS (
    SELECT FROM lost_events news
    WHERE news.told_at IS NULL AND news.found_at < @gathered_by AND NOT EXISTS (
        SELECT FROM lost_events told
        WHERE told.told_at > @quiet_since::timestamptz AND told.consumer_group = news.consumer_group AND told.topic = news.topic AND told.cause = news.cause
    )
);

-- name: LossesToldSince :many
SELECT consumer_group, topic, sum(events)::bigint AS events, array_agg(DISTINCT cause)::text[] AS causes
FROM lost_events WHERE told_at > @since::timestamptz
GROUP BY consumer_group, topic ORDER BY 3 DESC, 1, 2;

-- name: ForgetLosses :exec
DELETE FROM lost_events WHERE told_at < @before::timestamptz;
