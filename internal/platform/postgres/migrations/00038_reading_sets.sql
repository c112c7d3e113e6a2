-- +goose Up
-- sqlc does not read DO blocks, so it goes on typing the view observations as it did the table, with this column.
ALTER TABLE observations ADD COLUMN layout bigint NOT NULL DEFAULT 0;

-- +goose StatementBegin
DO $$
DECLARE
    stay record;
BEGIN
    FOR stay IN SELECT * FROM uncopied_stays LOOP
        CALL copy_stay(stay.id, stay.after_seq, stay.through_seq);
    END LOOP;
    DROP TABLE observations;

    -- A row for each reading. It is quick by encounter, with seq or effective_at; stay_series finds one measure.
    CREATE VIEW observations AS
    SELECT coalesce(s.ids[n], encode(overlay(uuid_send(s.id) PLACING int2send((n - 1)::smallint) FROM 15), 'hex')::uuid) AS id,
           s.encounter_id, s.seq, r.measure, s.effective_at,
           CASE WHEN ascii(r.value) < ascii('A') THEN r.value::numeric END AS number,
           CASE WHEN ascii(r.value) < ascii('A') THEN '' ELSE r.value END AS code,
           coalesce(s.comparators[n], '') AS comparator,
           coalesce(s.reported_values[n], r.value) AS reported_value,
           coalesce(s.reported_units[n], '') AS reported_unit,
           coalesce(s.sources[n], s.sources[1]) AS source,
           coalesce(s.flags[n], '') AS flag,
           s.backfill,
           coalesce(s.live[n], s.live[1]) AS live,
           s.recorded_at, s.recorded_by, s.replaces,
           coalesce(s.endings[n] ->> 'status', 'current') AS status,
           (s.endings[n] ->> 'seq')::bigint AS ended_seq,
           (s.endings[n] ->> 'at')::timestamptz AS ended_at,
           coalesce(s.endings[n] ->> 'by', '') AS ended_by,
           coalesce(s.endings[n] ->> 'reason', '') AS end_reason,
           s.layout
    FROM reading_sets s, unnest(string_to_array(s.measures, ' '), string_to_array(s.canonical, ' ')) WITH ORDINALITY AS r (measure, value, n);
END $$;
-- +goose StatementEnd
DROP VIEW uncopied_stays;
DROP PROCEDURE copy_stay;
DROP TABLE copied_stays;

-- The layouts in which each of a stay's measures is to be found, by one index probe for each.
-- Joined to observations on all three of its keys, it finds a rare measure without reading the common ones.
CREATE TABLE stay_series (encounter_id uuid NOT NULL, layout bigint NOT NULL, measure text NOT NULL, verified boolean NOT NULL);
-- +goose StatementBegin
DO $$
BEGIN
    DROP TABLE stay_series;
    CREATE VIEW stay_series AS
    SELECT e.id AS encounter_id, l.layout, m.measure, m.verified
    FROM encounters e,
    LATERAL (
        WITH RECURSIVE layouts AS (
            (SELECT s.layout, s.measures, s.sources FROM reading_sets s
             WHERE s.encounter_id = e.id AND s.layout >= '-9223372036854775808' ORDER BY s.layout LIMIT 1)
            UNION ALL
            SELECT next.* FROM layouts,
            LATERAL (SELECT s.layout, s.measures, s.sources FROM reading_sets s
                     WHERE s.encounter_id = e.id AND s.layout > layouts.layout ORDER BY s.layout LIMIT 1) next
        )
        SELECT * FROM layouts
    ) l,
    LATERAL (
        SELECT r.measure, bool_or(coalesce(l.sources[n], l.sources[1]) <> 'monitor') AS verified
        FROM unnest(string_to_array(l.measures, ' ')) WITH ORDINALITY AS r (measure, n) GROUP BY r.measure
    ) m;
END $$;
-- +goose StatementEnd

-- What many scores have in common, such as their parts and their advice, is stored once.
CREATE TABLE score_shapes (id bigint PRIMARY KEY, detail json NOT NULL);

-- A score has either its whole detail, or a shape and the particulars that fill it in.
ALTER TABLE scores ALTER COLUMN detail DROP NOT NULL, ADD COLUMN shape bigint, ADD COLUMN particulars bytea;

-- +goose StatementBegin
DO $$
BEGIN
    ALTER TABLE scores RENAME TO scores_first;
    ALTER INDEX scores_pkey RENAME TO scores_first_pkey;
    CREATE TABLE scores (LIKE scores_first INCLUDING COMPRESSION, PRIMARY KEY (encounter_id, name, at)) PARTITION BY RANGE (encounter_id);
    EXECUTE 'ALTER TABLE scores ATTACH PARTITION scores_first '
        || (SELECT pg_get_expr(relpartbound, oid) FROM pg_class WHERE oid = 'reading_sets_first'::regclass);
    ALTER TABLE scores_first DROP CONSTRAINT scores_in_first;
    CREATE TABLE scores_default PARTITION OF scores DEFAULT;
END $$;
-- +goose StatementEnd

-- chart.Score turns a row of this into a whole score.
CREATE VIEW explained_scores AS
SELECT s.encounter_id, s.name, s.at, s.total, s.complete,
       coalesce(s.detail, (SELECT shape.detail FROM score_shapes shape WHERE shape.id = s.shape))::json AS detail, s.particulars
FROM scores s;

-- While rescoring_seq is past applied_seq, those changes are being applied in steps, behind live work.
-- Any process takes over once the lease has run out.
ALTER TABLE scorer_cursors ADD COLUMN rescoring_seq bigint NOT NULL DEFAULT 0, ADD COLUMN rescoring_lease timestamptz;
CREATE INDEX scorer_cursors_rescorings ON scorer_cursors (scorer, rescoring_lease) WHERE rescoring_lease IS NOT NULL;
