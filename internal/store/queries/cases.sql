-- name: InsertCases :many
INSERT INTO cases (id, consumer_group, topic, record_partition, record_offset, record_time, key, value, headers,
                   encounter_id, cause_code, cause, status, attempts, parked_at, retry_at)
SELECT id, @consumer_group, topic, record_partition, record_offset, record_time, key, value, headers::json,
       nullif(encounter_id, '00000000-0000-0000-0000-000000000000'), cause_code, cause, status, attempts, @now::timestamptz,
       CASE WHEN status = 'retrying' THEN @retry_at::timestamptz END
FROM (SELECT unnest(@ids::uuid[]) AS id, unnest(@topics::text[]) AS topic, unnest(@partitions::integer[]) AS record_partition,
             unnest(@offsets::bigint[]) AS record_offset, unnest(@times::timestamptz[]) AS record_time,
             unnest(@keys::bytea[]) AS key, unnest(@record_values::bytea[]) AS value, unnest(@headers::text[]) AS headers,
             unnest(@encounter_ids::uuid[]) AS encounter_id, unnest(@cause_codes::text[]) AS cause_code,
             unnest(@causes::text[]) AS cause, unnest(@statuses::text[]) AS status, unnest(@attempts::integer[]) AS attempts) parked
ON CONFLICT (id) DO NOTHING
RETURNING id;
