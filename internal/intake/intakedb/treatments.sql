-- A message that is run again may be read differently.
-- name: SaveTreatmentReport :exec
INSERT INTO treatment_reports (message_id, position, encounter_id, role, received_at, report) VALUES ($1, $2, $3, $4, $5, $6)
ON CONFLICT (message_id, position) DO UPDATE SET encounter_id = excluded.encounter_id, report = excluded.report;

-- name: LiveStaysOfPatient :many
SELECT e.id FROM encounters e WHERE e.patient_id = $1 AND e.status = 'active' AND NOT e.backfill;

-- name: CountUnlistedTreatmentCode :exec
INSERT INTO unlisted_treatment_codes AS c (sender, system, code, label, intravenous, seen, last_seen) VALUES ($1, $2, $3, $4, $5, $6, $7)
ON CONFLICT (sender, system, code) DO UPDATE
SET label = excluded.label, intravenous = c.intravenous OR excluded.intravenous, seen = c.seen + excluded.seen, last_seen = excluded.last_seen;

-- name: ListUnlistedTreatmentCodes :many
SELECT * FROM unlisted_treatment_codes
WHERE (sender, system, code) > (@after_sender::text, @after_system::text, @after_code::text)
  AND (@sender::text = '' OR sender = @sender) AND (NOT @only_intravenous::boolean OR intravenous)
  AND system || '|' || code <> ALL (@listed::text[])
ORDER BY sender, system, code LIMIT @row_limit;

-- name: TreatmentVersions :many
SELECT DISTINCT ON (t.received_at, t.message_id, t.position) t.encounter_id, e.patient_id, t.report
FROM (SELECT unnest(@keys::text[]) AS name) k,
LATERAL (SELECT * FROM treatment_reports r WHERE r.report -> 'keys' @> jsonb_build_array(k.name) OFFSET 0) t
JOIN encounters e ON e.id = t.encounter_id
WHERE t.report ->> 'sender' = @sender::text AND t.message_id <> @message_id::uuid AND (@of_anyone::boolean OR e.patient_id = @patient_id::uuid)
ORDER BY t.received_at, t.message_id, t.position;

-- name: ReleaseHeldTreatments :exec
UPDATE inbound_messages SET due = true WHERE status = 'held' AND awaits && @versions::text[];

-- name: WithdrawHeldTreatments :execrows
UPDATE inbound_messages SET status = 'applied', awaits = '{}', due = false, notes = array_append(notes, 'its sender has withdrawn it')
WHERE status = 'held' AND awaits && @versions::text[] AND awaits @> ARRAY[@patient::text];
