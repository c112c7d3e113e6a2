-- name: InsertCase :execrows
INSERT INTO cases (id, consumer_group, topic, record_partition, record_offset, key, value, headers, encounter_id,
                   cause_code, cause, status, attempts, parked_at)
VALUES ($1, $2, $3, $4, $5, $6, $7, $8, $9, $10, $11, $12, $13, $14)
ON CONFLICT (id) DO NOTHING;
