-- The record itself comes first.
-- name: RecordWithAliases :many
SELECT * FROM patients WHERE id = @id OR merged_into = @id ORDER BY id <> @id, id;

-- name: IdentifiersOfPatients :many
SELECT system, value FROM fhir_identifiers WHERE resource_id = ANY (@ids::uuid[]);

-- name: MessagesAfter :many
SELECT m.* FROM inbound_messages m WHERE m.id = ANY (ARRAY(
    SELECT sized.id FROM (
        SELECT page.id, sum(page.size) OVER (ORDER BY page.id) - page.size AS earlier FROM (
            SELECT s.id, octet_length(s.raw) AS size FROM inbound_messages s WHERE s.id > @after ORDER BY s.id LIMIT @row_limit) page) sized
    WHERE sized.earlier < @most_bytes::bigint))
ORDER BY m.id;

-- Their held results go with them.
-- name: DeleteMessages :exec
WITH mentions AS (
    DELETE FROM code_mentions WHERE message_id = ANY (@ids::uuid[])
)
DELETE FROM inbound_messages WHERE inbound_messages.id = ANY (@ids::uuid[]);

-- name: EmptyMessages :exec
UPDATE inbound_messages SET raw = '', packed = false, notes = '{its text was erased with one of its patients}' WHERE id = ANY (@ids::uuid[]);
