-- +goose Up
-- A mapping's unit, units and answers, if it has any.
ALTER TABLE sender_codes ADD COLUMN details json;

-- The latest change to each code's mapping, and how far its results have been read again.
CREATE TABLE code_changes (
    id          bigint GENERATED ALWAYS AS IDENTITY PRIMARY KEY,
    sender      text NOT NULL,
    system      text NOT NULL,
    code        text NOT NULL,
    -- Every mapping that the code has had, since a reading may be left from any of them.
    mappings    json NOT NULL,
    changed_by  text NOT NULL,
    changed_at  timestamptz NOT NULL,
    -- The sender's messages are searched from the newest down. Then come those that arrived meanwhile.
    state       text NOT NULL CHECK (state IN ('waiting', 'searching', 'catching_up', 'searched', 'done')),
    newest      uuid NOT NULL,
    search_from uuid NOT NULL,
    progress    json NOT NULL,
    stepped_at  timestamptz NOT NULL,
    UNIQUE (sender, system, code)
);
CREATE INDEX code_changes_running ON code_changes (stepped_at) WHERE state <> 'done';

-- The messages that have a changed code, for as long as they are being read again.
CREATE TABLE code_mentions (
    change_id  bigint NOT NULL,
    -- Hashes. The versions of one result are in one family.
    patient    bytea NOT NULL,
    family     bytea NOT NULL,
    message_id uuid NOT NULL,
    at         timestamptz NOT NULL,
    -- The readings that another code gave too.
    shared     text[] NOT NULL,
    -- Null once it has been read again.
    due_at     timestamptz,
    PRIMARY KEY (change_id, family, message_id)
);
CREATE INDEX code_mentions_due ON code_mentions (change_id, at) WHERE due_at IS NOT NULL;
CREATE INDEX code_mentions_patient ON code_mentions (change_id, patient, at);
CREATE INDEX code_mentions_family ON code_mentions (change_id, family, at);

-- A dismissed row is superseded too.
ALTER TABLE held_results ADD COLUMN dismissed boolean NOT NULL DEFAULT false;

-- Why each held message is held: a line for each of its rows. One from format version 1 has no rows, and one line.
CREATE VIEW holds AS
SELECT m.id AS message_id, m.sender, h.id AS result_id,
       (CASE WHEN h.cause IN ('unmapped', 'unreadable') THEN h.cause
             WHEN h.id IS NOT NULL OR EXISTS (SELECT FROM unnest(m.awaits) a WHERE a LIKE 'patient %') THEN 'not_admitted'
             WHEN EXISTS (SELECT FROM unnest(m.awaits) a WHERE a LIKE 'code %') THEN 'unmapped'
             ELSE 'unreadable' END)::text AS cause,
       (CASE WHEN h.cause IN ('unmapped', 'unreadable') THEN h.code ELSE '' END)::text AS code,
       coalesce(h.label, '')::text AS label, coalesce(h.critical, false)::boolean AS critical
FROM inbound_messages m
LEFT JOIN LATERAL (
    SELECT r.id, r.cause, r.code, r.label, r.critical FROM held_results r
    WHERE r.message_id = m.id AND NOT r.superseded AND (r.encounter_id IS NULL OR r.cause IN ('unmapped', 'unreadable')) OFFSET 0) h ON true
WHERE m.status = 'held';
