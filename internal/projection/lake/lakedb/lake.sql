-- name: StaysForLake :many
SELECT * FROM encounters WHERE id > @after ORDER BY id LIMIT @row_limit;

-- name: MovesForLake :many
SELECT seq, at, ward, bed FROM encounter_moves WHERE encounter_id = @encounter_id ORDER BY seq;

-- An amendment's event is history if the replacement is.
-- name: ReadingsForLake :many
SELECT sqlc.embed(o),
       coalesce((SELECT s.backfill FROM reading_sets s WHERE s.encounter_id = o.encounter_id AND s.seq = o.ended_seq), o.backfill)::boolean AS ended_as_backfill
FROM observations o
WHERE o.encounter_id = @encounter_id AND o.seq BETWEEN @first_seq::bigint AND @last_seq::bigint
  AND (o.recorded_at >= @since::timestamptz OR o.ended_at >= @since::timestamptz);

-- Each sequence number that neither added readings nor ended one was a change to the stay itself.
-- name: SeqsOfStayChanges :many
SELECT n::bigint FROM generate_series(1, @last_seq::bigint) n
EXCEPT SELECT s.seq FROM reading_sets s WHERE s.encounter_id = @encounter_id
EXCEPT SELECT r.seq FROM chart_revisions r WHERE r.encounter_id = @encounter_id AND r.ended_observation IS NOT NULL
ORDER BY 1;

-- name: AuditedStayChanges :many
SELECT at, action FROM audit_entries WHERE encounter_id = @encounter_id::uuid AND action = ANY (@actions::text[]) ORDER BY id;

-- One statement, so that an alert and its history agree.
-- name: AlertHistoriesForLake :many
SELECT a.id, a.subject_id, a.encounter_id, a.ward, a.rule, a.historical, a.episode_id, a.onset_at, a.created_at, a.version AS last_version,
       h.version, h.at, h.kind, h.severity, h.pages, h.asks, coalesce(h.explanation ->> 'rule_version', '')::text AS rule_version,
       coalesce(h.explanation ->> 'policy_version', '0')::integer AS policy_version
FROM alerts a JOIN alert_history h ON h.alert_id = a.id
WHERE a.id IN (SELECT page.id FROM alerts page WHERE page.id > @after AND EXISTS (SELECT FROM alert_history any_change WHERE any_change.alert_id = page.id) ORDER BY page.id LIMIT @row_limit)
ORDER BY a.id, h.id;

-- A topic that was made again may have fewer partitions, which leaves rows under its old id.
-- name: PartitionCounts :many
SELECT p.topic, count(*)::integer AS partitions
FROM group_places p JOIN group_places zero USING (consumer_group, topic, topic_id)
WHERE p.consumer_group = @consumer_group AND zero.partition = 0 GROUP BY p.topic;

-- name: BundlesForLake :many
SELECT * FROM sepsis_bundles WHERE encounter_id = @encounter_id;

-- name: ErasedFromLake :many
SELECT id FROM erased_ids WHERE kind IN ('stay', 'notice');
