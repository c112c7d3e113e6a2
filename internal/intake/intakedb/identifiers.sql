-- name: AddIdentifiers :exec
INSERT INTO fhir_identifiers (resource_type, value, system, resource_id)
SELECT unnest(@resource_types::text[]), unnest(@identifier_values::text[]), unnest(@systems::text[]), unnest(@ids::uuid[])
ON CONFLICT DO NOTHING;

-- The index has a hash of each value, so a query by value must compare that too.
-- name: IdentifiersAmong :many
SELECT system, value, resource_id FROM fhir_identifiers
WHERE hashtext(value) = ANY (ARRAY(SELECT hashtext(wanted) FROM unnest(@identifier_values::text[]) AS wanted))
  AND resource_type = @resource_type AND value = ANY (@identifier_values::text[]) AND system = ANY (@systems::text[])
ORDER BY resource_id;

-- name: IdentifiedResources :many
SELECT resource_id FROM fhir_identifiers
WHERE hashtext(value) = hashtext(@value::text) AND resource_type = @resource_type AND value = @value AND (@any_system::boolean OR system = @system)
ORDER BY resource_id;

-- Takes some identifiers from a resource, if it has another in one of their systems, and says how many it took.
-- name: PartIdentifiers :execrows
DELETE FROM fhir_identifiers i WHERE i.resource_id = @resource_id AND i.system || '|' || i.value = ANY (@tokens::text[])
  AND EXISTS (SELECT FROM fhir_identifiers other
              WHERE other.resource_id = @resource_id AND other.system = ANY (@systems::text[]) AND other.system <> ''
                AND other.system || '|' || other.value <> ALL (@tokens::text[]));

-- name: MoveVisitIdentifier :exec
WITH taken AS (
  DELETE FROM fhir_identifiers i
  WHERE i.resource_type = 'Encounter' AND hashtext(i.value) = hashtext(@visit) AND i.value = @visit AND i.resource_id = @former_id
  RETURNING i.resource_type, i.value, i.system
)
INSERT INTO fhir_identifiers (resource_type, value, system, resource_id)
SELECT taken.resource_type, taken.value, taken.system, @encounter_id::uuid FROM taken
ON CONFLICT DO NOTHING;
