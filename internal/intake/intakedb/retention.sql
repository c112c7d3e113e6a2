-- name: LockPatientOfStay :one
SELECT p.id FROM patients p JOIN encounters e ON e.patient_id = p.id WHERE e.id = $1 FOR NO KEY UPDATE OF p;

-- name: DeleteEncounter :exec
WITH moves AS (
    DELETE FROM encounter_moves WHERE encounter_moves.encounter_id = @id
), events AS (
    DELETE FROM stay_events WHERE stay_events.encounter_id = @id
), settings AS (
    DELETE FROM encounter_settings WHERE encounter_settings.encounter_id = @id
), revisions AS (
    DELETE FROM chart_revisions WHERE chart_revisions.encounter_id = @id
), pruned AS (
    DELETE FROM pruned_stays WHERE pruned_stays.encounter_id = @id
), held AS (
    DELETE FROM held_results WHERE held_results.encounter_id = @id
), treatments AS (
    DELETE FROM treatment_reports WHERE treatment_reports.encounter_id = @id
), identifiers AS (
    DELETE FROM fhir_identifiers WHERE resource_id = @id
)
DELETE FROM encounters WHERE encounters.id = @id;

-- The record's aliases go with it.
-- name: DeletePatientWithoutStays :many
WITH deleted AS (
    DELETE FROM patients WHERE (patients.id = @id OR merged_into = @id) AND NOT EXISTS (SELECT FROM encounters e WHERE e.patient_id = @id)
    RETURNING patients.id
), identifiers AS (
    DELETE FROM fhir_identifiers WHERE resource_id = ANY (ARRAY(SELECT deleted.id FROM deleted))
)
SELECT deleted.id FROM deleted;

-- name: DeleteIdentifiersOfReadings :exec
WITH readings AS (
    SELECT o.id FROM observations o WHERE o.encounter_id = @encounter_id AND o.seq > @after_seq AND o.seq <= @through_seq
), results AS (
    DELETE FROM fhir_results WHERE fhir_results.id = ANY (ARRAY(SELECT readings.id FROM readings))
)
DELETE FROM fhir_identifiers WHERE resource_id = ANY (ARRAY(SELECT readings.id FROM readings));

-- A stay is in one partition, so its ctids are unambiguous.
-- name: DeleteSomeSets :execrows
DELETE FROM reading_sets WHERE reading_sets.encounter_id = @encounter_id AND reading_sets.ctid = ANY (ARRAY(
    SELECT s.ctid FROM reading_sets s WHERE s.encounter_id = @encounter_id LIMIT @row_limit));

-- name: DeleteSomeResultVersions :execrows
DELETE FROM result_versions WHERE result_versions.ctid = ANY (ARRAY(
    SELECT v.ctid FROM result_versions v WHERE v.encounter_id = @encounter_id LIMIT @row_limit));

-- name: DeleteSomeResultSets :execrows
DELETE FROM result_sets WHERE result_sets.ctid = ANY (ARRAY(
    SELECT s.ctid FROM result_sets s WHERE s.encounter_id = @encounter_id LIMIT @row_limit));
