-- +goose NO TRANSACTION
-- +goose Up
-- These hold hashes, and so take less than half the room of the two that migration 43 drops.
DROP INDEX CONCURRENTLY IF EXISTS fhir_identifiers_by_value;
CREATE INDEX CONCURRENTLY fhir_identifiers_by_value ON fhir_identifiers (hashtext(value));
DROP INDEX CONCURRENTLY IF EXISTS fhir_identifiers_by_resource;
CREATE UNIQUE INDEX CONCURRENTLY fhir_identifiers_by_resource
    ON fhir_identifiers (resource_id, hashtextextended(value, hashtextextended(system, 0)));
