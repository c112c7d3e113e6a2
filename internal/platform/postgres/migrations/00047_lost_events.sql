-- +goose Up
-- Where each consumer group stands, which Kafka forgets when it loses a topic.
CREATE TABLE group_places (
    consumer_group text NOT NULL,
    topic          text NOT NULL,
    partition      integer NOT NULL,
    topic_id       uuid NOT NULL,
    next_offset    bigint NOT NULL,
    end_offset     bigint NOT NULL,
    PRIMARY KEY (consumer_group, topic, partition)
) WITH (fillfactor = 50);

-- Events that Kafka lost before a group had read them.
CREATE TABLE lost_events (
    id             bigint GENERATED ALWAYS AS IDENTITY PRIMARY KEY,
    consumer_group text NOT NULL,
    topic          text NOT NULL,
    cause          text NOT NULL,
    events         bigint NOT NULL,
    found_at       timestamptz NOT NULL,
    -- When the operator was told.
    told_at        timestamptz
);
