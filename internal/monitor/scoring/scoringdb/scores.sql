-- Each statement here reads the clock while it has score_changes locked, which postgres.SettledUntil relies on.
-- Its scores are a microsecond apart, so that a reader who stops at one can go on from there.

-- Those that are about to be written again are not noted as removed.
-- name: DeleteScores :exec
WITH deleted AS (
    DELETE FROM scores s WHERE s.encounter_id = @encounter_id AND s.name = ANY (@names::text[]) AND s.at BETWEEN @since AND @until
    RETURNING s.name, s.at
), gone AS (
    SELECT d.name, d.at FROM deleted d EXCEPT SELECT unnest(@rewritten_names::text[]), unnest(@rewritten_times::timestamptz[])
), noted AS (
    INSERT INTO removed_scores (encounter_id, name, at, updated_at)
    SELECT @encounter_id, g.name, g.at, (SELECT clock_timestamp()) + row_number() OVER () * interval '1 microsecond' FROM gone g
    ON CONFLICT (encounter_id, name, at) DO UPDATE SET updated_at = excluded.updated_at
    RETURNING encounter_id, name, at, updated_at
)
INSERT INTO score_changes (slot, name, encounter_ids, times)
SELECT date_bin('100 microseconds', n.updated_at, 'epoch'), n.name, array_agg(n.encounter_id), array_agg(n.at) FROM noted n GROUP BY 1, 2;

-- A total of -1 stands for none.
-- name: InsertScores :exec
WITH saved AS (
    INSERT INTO scores (encounter_id, name, at, total, complete, shape, particulars, updated_at)
    SELECT unnest(@encounter_ids::uuid[]), unnest(@names::text[]), unnest(@times::timestamptz[]), nullif(unnest(@totals::integer[]), -1),
           unnest(@completes::boolean[]), unnest(@shapes::bigint[]), unnest(@particulars::bytea[]),
           (SELECT clock_timestamp()) + generate_series(1, cardinality(@names::text[])) * interval '1 microsecond'
    RETURNING encounter_id, name, at, updated_at
)
INSERT INTO score_changes (slot, name, encounter_ids, times)
SELECT date_bin('100 microseconds', s.updated_at, 'epoch'), s.name, array_agg(s.encounter_id), array_agg(s.at) FROM saved s GROUP BY 1, 2;
