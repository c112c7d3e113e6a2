-- name: DeleteOutboundOfStay :exec
WITH told AS (
    DELETE FROM told_results t WHERE t.receiver_id = ANY (ARRAY(SELECT r.id FROM receivers r)) AND t.encounter_id = @encounter_id::uuid
)
DELETE FROM outbound_messages m WHERE m.receiver_id = ANY (ARRAY(SELECT r.id FROM receivers r)) AND m.encounter_id = @encounter_id::uuid;

-- name: ErasePatientsFromSubscriptions :exec
UPDATE receivers
SET wants_patients = ARRAY(SELECT unnest(wants_patients) EXCEPT SELECT unnest(@patients::uuid[])), reason = 'A patient whom it named was erased.',
    criteria = regexp_replace(criteria, array_to_string(@patients::uuid[], '|') || '|' || @words::text, '00000000-0000-0000-0000-000000000000', 'gi'),
    version = version + 1
WHERE wants_patients && @patients::uuid[];
