-- name: LockName :exec
SELECT pg_advisory_xact_lock(hashtextextended(@name::text, 0));

-- name: LockNames :exec
SELECT pg_advisory_xact_lock(hashtextextended(name, 0)) FROM unnest(@names::text[]) AS name;

-- name: KeepMessage :exec
INSERT INTO inbound_messages (id, format, sender, role, control_id, event, fingerprint, raw, packed, received_at, status, notes, awaits)
VALUES ($1, $2, $3, $4, $5, $6, $7, $8, true, $9, $10, $11, $12)
ON CONFLICT (sender, fingerprint) DO UPDATE SET repeats = inbound_messages.repeats + 1;

-- For messages that were applied, and have no notes.
-- name: KeepPlainMessages :exec
INSERT INTO inbound_messages (id, format, sender, role, control_id, event, fingerprint, raw, packed, received_at, status)
SELECT unnest(@ids::uuid[]), unnest(@formats::text[]), unnest(@senders::text[]), unnest(@roles::text[]), unnest(@control_ids::text[]),
       unnest(@events::text[]), unnest(@fingerprints::bytea[]), unnest(@raws::bytea[]), true, unnest(@times::timestamptz[]), 'applied'
ON CONFLICT (sender, fingerprint) DO UPDATE SET repeats = inbound_messages.repeats + 1;

-- name: KeptFingerprints :many
SELECT sender, fingerprint FROM inbound_messages WHERE sender = ANY (@senders::text[]) AND fingerprint = ANY (@fingerprints::bytea[]);

-- name: CountRepeat :one
UPDATE inbound_messages SET repeats = repeats + 1 WHERE sender = $1 AND fingerprint = $2 RETURNING *;

-- name: LockMessage :one
SELECT * FROM inbound_messages WHERE id = $1 FOR NO KEY UPDATE;

-- name: SettleMessage :exec
UPDATE inbound_messages SET status = $2, notes = $3, awaits = $4, due = false WHERE id = $1;

-- name: ListMessages :many
SELECT id, format, sender, control_id, event, received_at, repeats, status FROM inbound_messages
WHERE id < @before AND (@status::text = '' OR status = @status) AND (@sender::text = '' OR sender = @sender)
ORDER BY id DESC LIMIT @row_limit;

-- name: ReleaseHeldMessages :execrows
UPDATE inbound_messages SET due = true WHERE status = 'held' AND awaits @> ARRAY[@arrived::text];

-- name: DueMessages :many
SELECT id, format, sender, event, received_at FROM inbound_messages WHERE due AND id > @after ORDER BY id LIMIT @row_limit;

-- name: SendersByName :many
SELECT * FROM senders WHERE name = ANY (@names::text[]);

-- name: ListSenders :many
SELECT * FROM senders WHERE name > @after ORDER BY name LIMIT @row_limit;

-- name: SaveSender :exec
INSERT INTO senders (name, settings) VALUES ($1, $2) ON CONFLICT (name) DO UPDATE SET settings = excluded.settings;

-- name: MappedCodes :many
SELECT sender, system, code, measure::text AS measure, details FROM sender_codes WHERE sender = ANY (@senders::text[]) AND measure IS NOT NULL;

-- name: CountUnmappedCodes :exec
INSERT INTO sender_codes (sender, system, code, label, seen, last_seen, policy_version)
SELECT @sender, system, code, max(label), count(*), @now::timestamptz, @policy_version::integer
FROM (SELECT unnest(@systems::text[]) AS system, unnest(@codes::text[]) AS code, unnest(@labels::text[]) AS label) found
GROUP BY system, code ORDER BY system, code
ON CONFLICT (sender, system, code) DO UPDATE
SET seen = sender_codes.seen + excluded.seen, last_seen = excluded.last_seen, label = excluded.label,
    policy_version = least(sender_codes.policy_version, excluded.policy_version);

-- name: MapCode :one
INSERT INTO sender_codes (sender, system, code, measure, details) VALUES ($1, $2, $3, $4, $5)
ON CONFLICT (sender, system, code) DO UPDATE SET measure = excluded.measure, details = excluded.details RETURNING *;

-- name: ListSenderCodes :many
SELECT * FROM sender_codes s
WHERE (s.sender, s.system, s.code) > (@after_sender::text, @after_system::text, @after_code::text)
  AND (@sender::text = '' OR s.sender = @sender) AND (NOT @only_unmapped::boolean OR s.measure IS NULL)
  AND (NOT @only_mapped::boolean OR s.measure IS NOT NULL)
ORDER BY s.sender, s.system, s.code LIMIT @row_limit;

-- name: PatientsByID :many
SELECT * FROM patients WHERE id = ANY (@ids::uuid[]);

-- name: PatientsByNumber :many
SELECT * FROM patients WHERE mrn = ANY (@mrns::text[]) ORDER BY id;

-- name: StaysByNumber :many
SELECT e.* FROM encounters e
WHERE e.patient_id = ANY (ARRAY(SELECT coalesce(p.merged_into, p.id) FROM patients p WHERE p.mrn = ANY (@mrns::text[]))) ORDER BY e.id;

-- name: LockStays :many
SELECT * FROM encounters WHERE id = ANY (@ids::uuid[]) ORDER BY id FOR NO KEY UPDATE;

-- name: OwnersOfStays :many
SELECT e.id, p.mrn, p.authority
FROM encounters e CROSS JOIN LATERAL (SELECT o.mrn, o.authority FROM patients o WHERE o.id = e.patient_id LIMIT 1) p
WHERE e.id = ANY (@ids::uuid[]);

-- In these, LIMIT and OFFSET keep the plan to one probe for each row that is wanted.
-- name: ResultVersionsAt :many
SELECT v.* FROM (SELECT unnest(@stays::uuid[]) AS stay, unnest(@series::bytea[]) AS series, unnest(@times::timestamptz[]) AS at) wanted
CROSS JOIN LATERAL (
    SELECT * FROM result_versions r WHERE r.encounter_id = wanted.stay AND r.series = wanted.series AND r.at = wanted.at LIMIT 1) v;

-- name: VersionedSeries :many
SELECT v.* FROM (SELECT unnest(@stays::uuid[]) AS stay, unnest(@series::bytea[]) AS series) wanted
CROSS JOIN LATERAL (SELECT r.encounter_id, r.series FROM result_versions r WHERE r.encounter_id = wanted.stay AND r.series = wanted.series LIMIT 1) v;

-- name: ResultSetsAt :many
SELECT s.* FROM (SELECT unnest(@stays::uuid[]) AS stay, unnest(@times::timestamptz[]) AS at) wanted
CROSS JOIN LATERAL (SELECT * FROM result_sets r WHERE r.encounter_id = wanted.stay AND r.at = wanted.at ORDER BY r.merges OFFSET 0) s;

-- name: LatestResultSetOfSample :many
SELECT * FROM result_sets s
WHERE s.encounter_id = @encounter_id AND s.collected_at = @collected_at::timestamptz
  AND (s.at = @collected_at::timestamptz OR s.collected_at <> s.at) AND @key::bigint = ANY (s.keys)
  AND NOT EXISTS (SELECT FROM result_versions v WHERE v.encounter_id = @encounter_id AND v.series = @series AND v.at = s.at)
ORDER BY s.at DESC, s.merges LIMIT 1;

-- name: InsertResultSets :copyfrom
INSERT INTO result_sets (encounter_id, at, collected_at, stage, format, keys, readings, issued_at) VALUES ($1, $2, $3, $4, $5, $6, $7, $8);

-- Those of the same sample come first.
-- name: LatestResultVersions :many
SELECT * FROM result_versions WHERE encounter_id = $1 AND series = $2 ORDER BY collected_at = $3 DESC, at DESC LIMIT 2;

-- The nil id stands for no reading.
-- name: SaveResultVersions :exec
INSERT INTO result_versions (encounter_id, series, at, collected_at, issued_at, stage, observation_id)
SELECT stay, series, at, collected, issued, stage, nullif(reading, '00000000-0000-0000-0000-000000000000')
FROM (SELECT unnest(@stays::uuid[]) AS stay, unnest(@series::bytea[]) AS series, unnest(@times::timestamptz[]) AS at,
             unnest(@collected::timestamptz[]) AS collected, unnest(@issued::timestamptz[]) AS issued,
             unnest(@stages::smallint[]) AS stage, unnest(@readings::uuid[]) AS reading) saved
ON CONFLICT (encounter_id, series, at) DO UPDATE
SET collected_at = excluded.collected_at, issued_at = excluded.issued_at, stage = excluded.stage, observation_id = excluded.observation_id;

-- What the surviving stay knows of a result stands.
-- name: CopyResultVersions :exec
WITH sets AS (
    INSERT INTO result_sets (encounter_id, at, collected_at, stage, merges, format, keys, readings, issued_at)
    SELECT @into_id, s.at, s.collected_at, s.stage, s.merges + 1, s.format, s.keys, s.readings, s.issued_at
    FROM result_sets s WHERE s.encounter_id = @from_id
)
INSERT INTO result_versions (encounter_id, series, at, collected_at, issued_at, stage, observation_id)
SELECT @into_id, v.series, v.at, v.collected_at, v.issued_at, v.stage, v.observation_id FROM result_versions v
WHERE v.encounter_id = @from_id AND NOT EXISTS (
    SELECT FROM result_sets own
    WHERE own.encounter_id = @into_id AND own.at = v.at AND ('x' || encode(substr(v.series, 1, 8), 'hex'))::bit(64)::bigint = ANY (own.keys))
ON CONFLICT DO NOTHING;

-- name: GetFHIRResult :one
SELECT * FROM fhir_results WHERE id = $1;

-- name: SaveFHIRResult :exec
INSERT INTO fhir_results (id, readings, status, issued_at) VALUES ($1, $2, $3, $4)
ON CONFLICT (id) DO UPDATE SET readings = excluded.readings, status = excluded.status, issued_at = excluded.issued_at;

-- name: HeldResultsOfMessage :many
SELECT * FROM held_results WHERE message_id = $1;

-- name: HeldKeys :many
SELECT DISTINCT result_key FROM held_results WHERE result_key = ANY (@keys::bytea[]);

-- name: HeldVersions :many
SELECT * FROM held_results WHERE result_key = ANY (@keys::bytea[]) AND message_id <> @message_id ORDER BY id DESC LIMIT 10000;

-- name: SaveHeldResult :exec
INSERT INTO held_results (id, message_id, position, encounter_id, result_key, cause, reason, code, label, value, unit, flag,
                          stated_time, effective_at, critical, superseded, stage, issued_at, held_at)
VALUES ($1, $2, $3, $4, $5, $6, $7, $8, $9, $10, $11, $12, $13, $14, $15, $16, $17, $18, $19)
ON CONFLICT (message_id, position) DO UPDATE
SET encounter_id = excluded.encounter_id, cause = excluded.cause, reason = excluded.reason, effective_at = excluded.effective_at, critical = excluded.critical,
    code = excluded.code, superseded = held_results.superseded OR excluded.superseded;

-- name: DeleteHeldResult :exec
DELETE FROM held_results WHERE id = $1;

-- name: SupersedeHeldResult :exec
UPDATE held_results SET superseded = true, stage = $2, issued_at = $3 WHERE id = $1;

-- name: MakeMessageDue :exec
UPDATE inbound_messages SET due = true WHERE id = $1 AND status = 'held';

-- name: SettleEmptiedMessage :exec
UPDATE inbound_messages m SET status = 'applied', awaits = '{}', due = false
WHERE m.id = $1 AND m.status = 'held' AND NOT EXISTS (
    SELECT FROM held_results h WHERE h.message_id = m.id AND (h.encounter_id IS NULL OR NOT h.superseded AND h.cause IN ('unmapped', 'unreadable')));

-- name: MoveHeldResults :exec
UPDATE held_results SET encounter_id = @into_id::uuid WHERE encounter_id = @from_id::uuid AND NOT superseded;

-- name: CriticalHeldResults :many
SELECT * FROM held_results WHERE encounter_id = @encounter_id::uuid AND critical AND NOT superseded ORDER BY id DESC LIMIT @row_limit;

-- A flagged row is on the chart already.
-- name: ListHeldResults :many
SELECT * FROM held_results
WHERE encounter_id = @encounter_id::uuid AND NOT superseded AND cause <> 'flagged' AND id < @before ORDER BY id DESC LIMIT @row_limit;

-- name: CountOldHolds :one
SELECT count(*) AS results, count(h.told_at) AS told, coalesce(max(h.told_at), 'epoch')::timestamptz AS last_told
FROM held_results h LEFT JOIN encounters e ON e.id = h.encounter_id
WHERE NOT h.superseded AND h.cause IN ('unmapped', 'unreadable') AND h.held_at < @before AND e.backfill IS NOT true;

-- name: MarkHoldsTold :exec
UPDATE held_results SET told_at = @now::timestamptz WHERE id IN (
    SELECT h.id FROM held_results h WHERE h.told_at IS NULL AND NOT h.superseded AND h.held_at < @before FOR UPDATE SKIP LOCKED);

-- name: ExpireMessages :execrows
DELETE FROM inbound_messages WHERE id = ANY (ARRAY(
    SELECT m.id FROM inbound_messages m WHERE m.status = 'applied' AND m.received_at < @before LIMIT @row_limit FOR UPDATE SKIP LOCKED));
