-- name: StaysEndedBefore :many
SELECT id FROM encounters
WHERE status <> 'active' AND coalesce(discharged_at, admitted_at) < @before::timestamptz AND id > @after ORDER BY id LIMIT @row_limit;

-- name: ExpiredAmong :many
SELECT e.id FROM encounters e
WHERE e.id = ANY (@ids::uuid[]) AND e.status <> 'active'
  AND greatest(e.admitted_at, e.discharged_at, e.last_reading_at, e.last_heard_at) < @before::timestamptz
  AND NOT EXISTS (SELECT FROM alerts a WHERE a.subject_id = e.id AND a.ended_at IS NULL)
  AND NOT EXISTS (SELECT FROM summary_reminders r JOIN alerts a ON a.subject_id = r.subject_id WHERE r.encounter_id = e.id AND a.ended_at IS NULL)
  AND NOT EXISTS (SELECT FROM episodes p WHERE p.subject_id = e.id AND p.closed_at IS NULL)
  AND NOT EXISTS (SELECT FROM pages p WHERE p.encounter_id = e.id AND p.status = 'pending')
  AND NOT EXISTS (SELECT FROM sepsis_bundles b WHERE b.encounter_id = e.id AND b.ended_at IS NULL)
  AND NOT EXISTS (SELECT FROM cases c WHERE c.encounter_id = e.id AND c.closed_at IS NULL)
  AND NOT EXISTS (SELECT FROM discharge_summaries s WHERE s.encounter_id = e.id AND (s.status = 'draft' OR s.published_status <> s.status))
  AND NOT EXISTS (SELECT FROM held_results h JOIN inbound_messages m ON m.id = h.message_id
                  WHERE h.encounter_id = e.id AND (m.status = 'held' OR NOT h.superseded AND h.cause IN ('unmapped', 'unreadable')))
  -- A stay that a merge has folded into another is cancelled, and that one's results are still amended by way of its readings.
  AND NOT (e.status = 'cancelled' AND EXISTS (
      SELECT FROM encounters twin WHERE twin.patient_id = e.patient_id AND twin.status <> 'cancelled' AND twin.admitted_at < @before::timestamptz))
  -- Only the audit trail says when a stay was last changed, which for a cancelled one is its end. The order is that of its index.
  AND coalesce((SELECT a.at FROM audit_entries a WHERE a.encounter_id = e.id AND a.action NOT LIKE '%.read' ORDER BY a.id >> 11 DESC, a.id DESC LIMIT 1), '-infinity')
      < CASE e.status WHEN 'cancelled' THEN @before::timestamptz ELSE @quiet_since::timestamptz END
ORDER BY e.id;

-- name: InsertExpiredStay :exec
INSERT INTO expired_stays (encounter_id, patient_id, seq, reminder_subject, reminders, next_step)
VALUES (@encounter_id, @patient_id, @seq, @reminder_subject, ARRAY(SELECT a.id FROM alerts a WHERE a.subject_id = @reminder_subject), @next_step);

-- name: ExpiredStaysAtStep :many
SELECT * FROM expired_stays WHERE next_step = @step AND next_step <> 'done' ORDER BY encounter_id LIMIT @row_limit;

-- name: LockExpiredStay :exec
SELECT seq FROM expired_stays WHERE encounter_id = $1 FOR UPDATE;

-- name: FinishStep :exec
UPDATE expired_stays SET next_step = @next_step WHERE encounter_id = ANY (@ids::uuid[]) AND next_step = @step;

-- name: HasStaysBetween :one
SELECT (EXISTS (SELECT FROM encounters e WHERE e.id >= @from_id AND e.id < @to_id)
     OR EXISTS (SELECT FROM expired_stays x WHERE x.next_step = 'identifiers' AND x.encounter_id >= @from_id AND x.encounter_id < @to_id))::boolean;

-- name: ExpiredSubjectsAmong :many
SELECT encounter_id AS id FROM expired_stays WHERE encounter_id = ANY (@ids::uuid[])
UNION ALL
SELECT reminder_subject FROM expired_stays WHERE reminder_subject = ANY (@ids::uuid[])
UNION ALL
SELECT erased.id FROM erased_ids erased WHERE erased.id = ANY (@ids::uuid[]);
