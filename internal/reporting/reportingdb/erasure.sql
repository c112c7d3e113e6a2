-- name: PatientResourcesWith :many
SELECT w.facility_id, r.id, r.raw FROM report_resources r JOIN report_work w ON w.id = r.work_id
WHERE r.type = 'Patient' AND position(convert_to(@text::text, 'UTF8') IN r.raw) > 0;

-- name: NoteErasedPatient :exec
INSERT INTO erased_report_patients (facility_id, digest, erased_at) VALUES (@facility_id, sha256(convert_to(@patient_id::text, 'UTF8')), @at)
ON CONFLICT (facility_id, digest) DO UPDATE SET erased_at = excluded.erased_at;

-- name: ErasedSince :many
SELECT patient_id::text FROM unnest(@patient_ids::text[]) patient_id
WHERE EXISTS (SELECT FROM erased_report_patients e
              WHERE e.facility_id = @facility_id AND e.digest = sha256(convert_to(patient_id, 'UTF8')) AND e.erased_at >= @since);

-- name: LockReportsWithPatient :many
SELECT * FROM reports r WHERE r.facility_id = @facility_id AND EXISTS (SELECT FROM report_entries e WHERE e.report_id = r.id AND e.patient_id = @patient_id)
ORDER BY r.id FOR NO KEY UPDATE;

-- name: IsWorkingOnPatient :one
SELECT EXISTS (SELECT FROM report_work WHERE report_id = @report_id::uuid AND patient_id = @patient_id AND stage <> 'done');

-- Their work stays, nameless and done, so that the message which asked for it is still known for a repeat.
-- name: EraseReportPatient :exec
WITH work AS (
    UPDATE report_work SET patient_id = '', stage = 'done', evaluation = NULL
    WHERE report_work.facility_id = @facility_id AND report_work.patient_id = @patient_id RETURNING report_work.id
), resources AS (
    DELETE FROM report_resources r WHERE r.work_id IN (SELECT work.id FROM work)
), log AS (
    DELETE FROM acquisition_log l WHERE l.work_id IN (SELECT work.id FROM work)
), entries AS (
    DELETE FROM report_entries e WHERE e.patient_id = @patient_id AND e.report_id IN (SELECT p.id FROM reports p WHERE p.facility_id = @facility_id)
)
DELETE FROM census_stays c WHERE c.facility_id = @facility_id AND c.patient_id = @patient_id;

-- These are what a census fetched, and what is cached for every patient.
-- name: DeleteResourcesThatRefer :exec
WITH cached AS (
    DELETE FROM facility_references f WHERE f.facility_id = @facility_id AND position(@reference::bytea IN f.raw) > 0
)
DELETE FROM report_resources r
WHERE r.work_id IN (SELECT w.id FROM report_work w WHERE w.facility_id = @facility_id AND w.patient_id = '') AND position(@reference::bytea IN r.raw) > 0;
