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
