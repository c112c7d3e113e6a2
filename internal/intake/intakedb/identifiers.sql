-- name: AddIdentifier :exec
INSERT INTO fhir_identifiers (resource_type, value, system, resource_id) VALUES ($1, $2, $3, $4) ON CONFLICT DO NOTHING;

-- name: IdentifiersOf :many
SELECT system, value FROM fhir_identifiers WHERE resource_id = $1 ORDER BY system, value;

-- name: IdentifiedResources :many
SELECT resource_id FROM fhir_identifiers
WHERE resource_type = @resource_type AND value = @value AND (@any_system::boolean OR system = @system) ORDER BY resource_id;
