-- +goose Up
-- A receiver is the HL7 v2 record system, or a FHIR Subscription.
CREATE TABLE receivers (
    id             uuid PRIMARY KEY,
    kind           text NOT NULL,
    status         text NOT NULL,
    wants_alerts   boolean NOT NULL,
    wants_scores   text[] NOT NULL,
    -- In these three, null is any.
    wants_patients uuid[],
    wants_rules    text[],
    wants_severities text[],
    -- From here to version, the columns are a Subscription's.
    user_id        uuid REFERENCES users,
    criteria       text NOT NULL DEFAULT '',
    reason         text NOT NULL DEFAULT '',
    endpoint       text NOT NULL DEFAULT '',
    payload        text NOT NULL DEFAULT '',
    sealed_headers bytea,
    ends_at        timestamptz,
    version        integer NOT NULL DEFAULT 1,
    -- When it began to take no messages at all, and the case that this has become.
    failing_since  timestamptz,
    case_id        uuid,
    error          text NOT NULL DEFAULT '',
    -- Only the process with the lease sends.
    leased_by      uuid,
    leased_until   timestamptz
) WITH (fillfactor = 50);

CREATE VIEW live_receivers AS
SELECT r.id FROM receivers r
WHERE r.status = 'active' AND (r.ends_at IS NULL OR r.ends_at > now())
  AND NOT EXISTS (SELECT FROM users u WHERE u.id = r.user_id AND u.revoked_at IS NOT NULL);

-- A change to a stay's primary scores or to one of its alerts, until it has been made into messages for the receivers of its time.
CREATE TABLE result_changes (
    id            bigint GENERATED ALWAYS AS IDENTITY PRIMARY KEY,
    encounter_id  uuid NOT NULL,
    receivers     uuid[] NOT NULL,
    -- Any score in this span, ends included, may have changed. For an alert both are its onset.
    since         timestamptz NOT NULL,
    until         timestamptz NOT NULL,
    -- The times of new scores: those that a person or a laboratory caused, and the rest.
    entered_times timestamptz[],
    routine_times timestamptz[],
    alert         json
);

-- What each receiver has been, or will be, told last about a score or an alert.
CREATE TABLE told_results (
    receiver_id  uuid NOT NULL,
    encounter_id uuid NOT NULL,
    -- 'score', or an alert's id.
    subject      text NOT NULL,
    at           timestamptz NOT NULL,
    score_name   text NOT NULL,
    -- A digest of all that was said, and one of a score's total and level. Both are 0 once it is withdrawn.
    digest       bigint NOT NULL,
    gist         bigint NOT NULL,
    was_final    boolean NOT NULL,
    PRIMARY KEY (receiver_id, encounter_id, subject, at)
);

-- A message stays until its receiver has taken it.
CREATE TABLE outbound_messages (
    id            bigint GENERATED ALWAYS AS IDENTITY PRIMARY KEY,
    receiver_id   uuid NOT NULL,
    encounter_id  uuid NOT NULL,
    control_id    text NOT NULL,
    result        json NOT NULL,
    created_at    timestamptz NOT NULL,
    attempts      integer NOT NULL DEFAULT 0,
    failing_since timestamptz,
    retry_at      timestamptz,
    error         text NOT NULL DEFAULT '',
    case_id       uuid
);
CREATE INDEX outbound_messages_of_stay ON outbound_messages (receiver_id, encounter_id, id);
CREATE INDEX outbound_messages_oldest ON outbound_messages (receiver_id, id);
CREATE INDEX outbound_messages_cases ON outbound_messages (receiver_id) WHERE case_id IS NOT NULL;
