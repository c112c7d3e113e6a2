-- +goose Up
-- A packed message's raw is a Zstandard frame.
ALTER TABLE inbound_messages ADD COLUMN packed boolean NOT NULL DEFAULT false;

-- A message is written once, when it is known what became of its rows.
ALTER TABLE held_results ALTER CONSTRAINT held_results_message_id_fkey DEFERRABLE INITIALLY DEFERRED;

-- The first versions of the results that came together for one time. The arrays have an element for each reading.
-- A later version has a row of its own in result_versions or fhir_results, which outranks what is here.
CREATE TABLE result_sets (
    encounter_id uuid NOT NULL,
    at           timestamptz NOT NULL,
    -- OBR-7, for results under an order number.
    collected_at timestamptz,
    stage        smallint NOT NULL,
    -- How many merges have copied the row. A stay's own outranks a copy.
    merges       smallint NOT NULL DEFAULT 0,
    format       text NOT NULL,
    -- The first eight bytes of a hash: of the series for HL7, and of the Observation as it was sent for FHIR.
    keys         bigint[] NOT NULL,
    readings     uuid[] NOT NULL,
    -- Null if none has a time of issue.
    issued_at    timestamptz[]
);
CREATE INDEX result_sets_time ON result_sets (encounter_id, at);
CREATE INDEX result_sets_sample ON result_sets (encounter_id, collected_at) WHERE collected_at <> at;

ALTER TABLE fhir_identifiers DROP CONSTRAINT fhir_identifiers_pkey;
DROP INDEX fhir_identifiers_resource;
