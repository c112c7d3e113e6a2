-- A treatment is the patient's, whichever stay it was filed in: an emergency visit's counts, and so does a merged record's.
-- name: TreatmentReports :many
SELECT t.report FROM encounters own
JOIN encounters e ON e.patient_id = own.patient_id
JOIN treatment_reports t ON t.encounter_id = e.id
WHERE own.id = @encounter_id AND t.received_at >= @since
ORDER BY t.received_at, t.message_id, t.position;

-- name: RoleOfReporter :one
SELECT role FROM treatment_reports WHERE message_id = $1 LIMIT 1;
