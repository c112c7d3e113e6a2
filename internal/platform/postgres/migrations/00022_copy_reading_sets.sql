-- +goose NO TRANSACTION
-- +goose Up
-- This copies while the previous release goes on taking readings, and can be run again after a crash.
-- A later migration copies what came meanwhile, and puts the copy in place.

-- One row holds the readings of one change to a stay. The lists run in step. A list that is null holds
-- nothing worth storing, and in sources and live, one item stands for all.
-- There is no foreign key, because intake holds the encounter's lock.
CREATE TABLE IF NOT EXISTS reading_sets (
    encounter_id    uuid NOT NULL,
    seq             bigint NOT NULL,
    effective_at    timestamptz NOT NULL,
    recorded_at     timestamptz NOT NULL,
    -- Sets of a stay that have the same layout have the same measures from the same sources.
    layout          bigint NOT NULL,
    -- A reading's id is this with its position, from 0, in the last two bytes. Where this is null, ids lists them.
    id              uuid,
    replaces        uuid,
    backfill        boolean NOT NULL,
    recorded_by     text NOT NULL,
    -- These two are separated by spaces, which takes half the room of an array. A value is a number or a code.
    measures        text NOT NULL,
    canonical       text NOT NULL,
    sources         text[] NOT NULL,
    live            boolean[] NOT NULL,
    reported_values text[],
    reported_units  text[],
    comparators     text[],
    flags           text[],
    ids             uuid[],
    -- Of each reading that was amended or withdrawn: status, seq, at, by and reason. Nothing else is ever rewritten.
    endings         jsonb[],
    PRIMARY KEY (encounter_id, seq)
) PARTITION BY RANGE (encounter_id);

CREATE TABLE IF NOT EXISTS copied_stays (encounter_id uuid PRIMARY KEY, seq bigint NOT NULL);

-- An encounter's id starts with the time at which it was made, so a range of ids is the stays that began in a period.
-- +goose StatementBegin
DO $$
DECLARE
    period_end timestamptz := date_trunc('quarter', now() + interval '4 months', 'UTC');
    bound uuid := rpad(lpad(to_hex((extract(epoch FROM period_end) * 1000)::bigint), 12, '0'), 32, '0')::uuid;
BEGIN
    IF to_regclass('reading_sets_first') IS NOT NULL THEN
        RETURN;
    END IF;
    IF EXISTS (SELECT FROM scores WHERE encounter_id >= bound) THEN
        bound := repeat('f', 32)::uuid;
    END IF;
    EXECUTE format('CREATE TABLE reading_sets_first PARTITION OF reading_sets FOR VALUES FROM (MINVALUE) TO (%L)', bound);
    CREATE TABLE reading_sets_default PARTITION OF reading_sets DEFAULT;
    -- With this proved beforehand, the scores become a partition without being read again.
    EXECUTE format('ALTER TABLE scores ADD CONSTRAINT scores_in_first CHECK (encounter_id < %L) NOT VALID', bound);
END $$;
-- +goose StatementEnd
ALTER TABLE scores VALIDATE CONSTRAINT scores_in_first;

-- +goose StatementBegin
CREATE OR REPLACE PROCEDURE copy_stay(stay uuid, after_seq bigint, through_seq bigint) LANGUAGE plpgsql SET enable_seqscan = off AS $$
BEGIN
    INSERT INTO reading_sets (encounter_id, seq, effective_at, recorded_at, layout, replaces, backfill, recorded_by, measures, canonical,
                              sources, live, reported_values, reported_units, comparators, flags, ids, endings)
    SELECT stay, seq, effective_at, recorded_at, hashtextextended(measures || sources::text, 0), replaces, backfill, recorded_by, measures, canonical,
           CASE WHEN sources[1] = ALL (sources) THEN sources[1:1] ELSE sources END,
           CASE WHEN live[1] = ALL (live) THEN live[1:1] ELSE live END,
           nullif(reported_values, string_to_array(canonical, ' ')),
           CASE WHEN '' <> ANY (reported_units) THEN reported_units END,
           CASE WHEN '' <> ANY (comparators) THEN comparators END,
           CASE WHEN '' <> ANY (flags) THEN flags END,
           ids, CASE WHEN has_ending THEN endings END
    FROM (
        SELECT seq, effective_at, recorded_at, replaces, backfill, recorded_by,
               string_agg(measure, ' ' ORDER BY id) AS measures, string_agg(coalesce(number::text, code), ' ' ORDER BY id) AS canonical,
               array_agg(source ORDER BY id) AS sources, array_agg(live ORDER BY id) AS live,
               array_agg(reported_value ORDER BY id) AS reported_values, array_agg(reported_unit ORDER BY id) AS reported_units,
               array_agg(comparator ORDER BY id) AS comparators, array_agg(flag ORDER BY id) AS flags, array_agg(id ORDER BY id) AS ids,
               bool_or(status <> 'current') AS has_ending,
               array_agg(CASE WHEN status <> 'current' THEN
                   jsonb_build_object('status', status, 'seq', ended_seq, 'at', ended_at, 'by', ended_by, 'reason', end_reason) END ORDER BY id) AS endings
        FROM (
            SELECT * FROM observations WHERE encounter_id = stay AND seq > after_seq
            UNION ALL
            SELECT * FROM observations WHERE encounter_id = stay AND seq = ANY (ARRAY(
                SELECT ended.seq FROM chart_revisions r JOIN observations ended ON ended.id = r.ended_observation
                WHERE r.encounter_id = stay AND r.seq > after_seq AND ended.seq <= after_seq))
        ) changed
        GROUP BY seq, effective_at, recorded_at, replaces, backfill, recorded_by
    ) sets
    ON CONFLICT (encounter_id, seq) DO UPDATE SET endings = excluded.endings;

    INSERT INTO copied_stays VALUES (stay, through_seq) ON CONFLICT (encounter_id) DO UPDATE SET seq = excluded.seq;
END $$;
-- +goose StatementEnd

CREATE OR REPLACE VIEW uncopied_stays AS
SELECT e.id, coalesce(c.seq, -1) AS after_seq, e.seq AS through_seq
FROM encounters e LEFT JOIN copied_stays c ON c.encounter_id = e.id WHERE c.seq IS DISTINCT FROM e.seq;

-- The first pass does nearly all, before there are indexes to keep up. The second takes what came during it.
-- +goose StatementBegin
DO $$
DECLARE
    stay record;
BEGIN
    FOR pass IN 1..2 LOOP
        FOR stay IN SELECT * FROM uncopied_stays ORDER BY id LOOP
            SET LOCAL synchronous_commit = off;
            CALL copy_stay(stay.id, stay.after_seq, stay.through_seq);
            COMMIT;
        END LOOP;
        -- These conditions always hold. They keep a query by seq on the primary key, though a new partition has no statistics.
        CREATE INDEX IF NOT EXISTS reading_sets_time ON reading_sets (encounter_id, effective_at) WHERE effective_at IS NOT NULL;
        CREATE INDEX IF NOT EXISTS reading_sets_layout ON reading_sets (encounter_id, layout, effective_at) WHERE layout IS NOT NULL;
        CREATE INDEX IF NOT EXISTS reading_sets_id ON reading_sets (id) WHERE id IS NOT NULL;
        CREATE INDEX IF NOT EXISTS reading_sets_ids ON reading_sets USING gin (ids) WITH (fastupdate = off) WHERE ids IS NOT NULL;
        COMMIT;
    END LOOP;
    -- The statistics of empty tables would mislead the planner for longer than none do.
    IF EXISTS (SELECT FROM reading_sets) THEN
        ANALYZE reading_sets;
    END IF;
END $$;
-- +goose StatementEnd
