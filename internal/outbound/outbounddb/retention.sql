-- name: DeleteOutboundOfStay :exec
WITH told AS (
    DELETE FROM told_results t WHERE t.receiver_id = ANY (ARRAY(SELECT r.id FROM receivers r)) AND t.encounter_id = @encounter_id::uuid
)
DELETE FROM outbound_messages m WHERE m.receiver_id = ANY (ARRAY(SELECT r.id FROM receivers r)) AND m.encounter_id = @encounter_id::uuid;
