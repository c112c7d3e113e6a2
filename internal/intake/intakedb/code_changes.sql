-- The policy's version is 0 for an operator's change.
-- name: LockCodeChange :one
INSERT INTO code_changes (sender, system, code, mappings, changed_by, changed_at, state, newest, search_from, progress, stepped_at, policy_applied_at)
VALUES (@sender, @system, @code, '[]', @changed_by, @now, 'waiting', @everything, @everything, '{}', @now,
        (SELECT p.applied_at FROM policies p WHERE p.version = @policy_version::integer))
ON CONFLICT (sender, system, code) DO UPDATE
SET changed_by = excluded.changed_by, changed_at = excluded.changed_at, state = excluded.state, newest = excluded.newest,
    search_from = excluded.search_from, progress = excluded.progress, stepped_at = excluded.stepped_at, policy_applied_at = excluded.policy_applied_at
RETURNING *;

-- name: GetCodeChange :one
SELECT * FROM code_changes WHERE sender = $1 AND system = $2 AND code = $3;

-- name: SaveCodeChange :exec
UPDATE code_changes SET mappings = $2, state = $3, newest = $4, search_from = $5, progress = $6, stepped_at = $7 WHERE id = $1;

-- name: RunningCodeChanges :many
SELECT id, state, changed_at FROM code_changes WHERE state <> 'done' ORDER BY stepped_at LIMIT 100;

-- name: TakeCodeChange :one
SELECT * FROM code_changes WHERE id = $1 AND changed_at = $2 AND state <> 'done' FOR NO KEY UPDATE SKIP LOCKED;

-- The transactions that have read the mappings, and may still store what they made of a message.
-- name: CodeReaders :many
SELECT l.virtualtransaction::text FROM pg_catalog.pg_locks l
WHERE l.relation = 'sender_codes'::regclass AND l.pid <> pg_backend_pid()
  AND l.database = (SELECT d.oid FROM pg_catalog.pg_database d WHERE d.datname = current_database());

-- name: ForgetCode :exec
DELETE FROM sender_codes WHERE sender = $1 AND system = $2 AND code = $3;

-- name: CodesUnknownBefore :many
SELECT * FROM sender_codes WHERE measure IS NULL AND policy_version < @policy_version ORDER BY last_seen DESC LIMIT @row_limit;

-- name: MarkCodeChecked :execrows
UPDATE sender_codes SET policy_version = @policy_version
WHERE sender = @sender AND system = @system AND code = @code AND measure IS NULL AND policy_version < @policy_version;

-- name: MessagesAwaiting :many
SELECT * FROM inbound_messages WHERE id = ANY (ARRAY(
    SELECT h.id FROM (SELECT m.id FROM inbound_messages m WHERE m.status = 'held' AND m.awaits && ARRAY[@awaited::text] OFFSET 0) h
    ORDER BY h.id DESC LIMIT @row_limit));

-- name: ForgetCodeUnlessAwaited :exec
DELETE FROM sender_codes s WHERE s.sender = @sender AND s.system = @system AND s.code = @code AND s.measure IS NULL
  AND NOT EXISTS (SELECT FROM inbound_messages m WHERE m.status = 'held' AND m.awaits && ARRAY[@awaited::text]);

-- The bytes bound a page of large messages.
-- name: MessagesOfSender :many
SELECT m.* FROM inbound_messages m WHERE m.id = ANY (ARRAY(
    SELECT sized.id FROM (
        SELECT page.id, sum(page.size) OVER (ORDER BY page.id DESC) - page.size AS earlier FROM (
            SELECT s.id, octet_length(s.raw) AS size FROM inbound_messages s
            WHERE s.sender = @sender AND s.id < @before AND s.id > @after AND (NOT @only_held::boolean OR s.status = 'held')
            ORDER BY s.id DESC LIMIT @row_limit) page) sized
    WHERE sized.earlier < @most_bytes::bigint))
ORDER BY m.id DESC;

-- name: MessagesByID :many
SELECT * FROM inbound_messages WHERE id = ANY (@ids::uuid[]);

-- name: MessageByFingerprint :one
SELECT * FROM inbound_messages WHERE sender = $1 AND fingerprint = $2;

-- Held messages are never pruned, so they say nothing of how far back the others go.
-- name: OldestAppliedMessage :one
SELECT received_at FROM inbound_messages WHERE sender = $1 AND status = 'applied' ORDER BY id LIMIT 1;

-- name: AddCodeMention :exec
INSERT INTO code_mentions (change_id, patient, family, message_id, at, shared, due_at) VALUES ($1, $2, $3, $4, $5, $6, $7)
ON CONFLICT (change_id, family, message_id) DO UPDATE
SET at = greatest(code_mentions.at, excluded.at), shared = excluded.shared, due_at = excluded.due_at;

-- Those of the patient who has the newest.
-- name: DueCodeMentions :many
SELECT * FROM code_mentions m
WHERE m.change_id = @change_id AND m.due_at <= @now::timestamptz AND m.patient = (
    SELECT n.patient FROM code_mentions n WHERE n.change_id = @change_id AND n.due_at <= @now::timestamptz ORDER BY n.at DESC LIMIT 1)
ORDER BY m.at DESC LIMIT @row_limit;

-- name: HasDueCodeMentions :one
SELECT EXISTS (SELECT FROM code_mentions WHERE change_id = $1 AND due_at IS NOT NULL);

-- A device may use one order for a whole stay, so only the nearest in time are given.
-- name: CodeMentionsOfFamily :many
SELECT * FROM code_mentions m WHERE m.change_id = @change_id AND m.family = @family AND m.message_id = ANY (ARRAY(
    (SELECT a.message_id FROM code_mentions a WHERE a.change_id = @change_id AND a.family = @family AND a.at >= @at ORDER BY a.at LIMIT @row_limit)
    UNION ALL
    (SELECT b.message_id FROM code_mentions b WHERE b.change_id = @change_id AND b.family = @family AND b.at < @at ORDER BY b.at DESC LIMIT @row_limit)));

-- name: HasLaterCodeMention :one
SELECT EXISTS (SELECT FROM code_mentions WHERE change_id = $1 AND patient = $2 AND at > $3 AND family <> $4);

-- name: SettleCodeMention :exec
UPDATE code_mentions SET due_at = NULL WHERE change_id = $1 AND family = $2 AND message_id = $3;

-- name: PostponeCodeMentions :exec
UPDATE code_mentions SET due_at = @until::timestamptz WHERE change_id = @change_id AND patient = @patient AND due_at IS NOT NULL;

-- name: DeleteSomeCodeMentions :execrows
DELETE FROM code_mentions WHERE code_mentions.ctid = ANY (ARRAY(
    SELECT m.ctid FROM code_mentions m WHERE m.change_id = @change_id LIMIT @row_limit));

-- A message goes on waiting for whatever its held rows need.
-- name: ChangeAwaits :exec
UPDATE inbound_messages m
SET awaits = ARRAY(
        SELECT unnest(m.awaits) EXCEPT SELECT unnest(@ended::text[])
        UNION SELECT unnest(@added::text[])
        UNION SELECT CASE h.cause WHEN 'unmapped' THEN 'code ' || m.sender || ' ' || h.code ELSE 'an operator' END
              FROM held_results h WHERE h.message_id = m.id AND NOT h.superseded AND h.cause IN ('unmapped', 'unreadable')),
    notes = @notes
WHERE m.id = @id;

-- name: SettleByAwaits :exec
UPDATE inbound_messages SET status = CASE WHEN awaits = '{}' THEN 'applied' ELSE 'held' END, due = awaits <> '{}' AND (due OR @run_again::boolean)
WHERE id = @id;

-- name: ForgetIdentifiers :exec
DELETE FROM fhir_identifiers WHERE resource_id = $1;

-- For each stay under way, the sender's readings of some measures from before a time.
-- name: CountOlderReadings :many
SELECT e.id, found.readings FROM encounters e
CROSS JOIN LATERAL (
    SELECT count(*) AS readings FROM (
        SELECT 1 FROM stay_series k
        CROSS JOIN LATERAL (
            SELECT 1 FROM observations o
            WHERE o.encounter_id = k.encounter_id AND o.layout = k.layout AND o.measure = k.measure AND o.effective_at < @before::timestamptz
              AND o.recorded_at < @before::timestamptz AND o.recorded_by = @sender::text AND o.status = 'current' OFFSET 0) one
        WHERE k.encounter_id = e.id AND k.measure = ANY (@measures::text[]) LIMIT 1000) capped) found
WHERE e.status = 'active' AND NOT e.backfill AND e.admitted_at < @before::timestamptz AND found.readings > 0
ORDER BY e.id LIMIT 100;

-- name: ListCodeChanges :many
SELECT * FROM code_changes WHERE (changed_at, id) < (@before::timestamptz, @before_id::bigint) AND (@sender::text = '' OR sender = @sender)
ORDER BY changed_at DESC, id DESC LIMIT @row_limit;
