-- name: InsertResultChange :exec
INSERT INTO result_changes (encounter_id, receivers, since, until, entered_times, routine_times, alert, after_seq)
SELECT @encounter_id::uuid, array_agg(r.id), @since::timestamptz, @until::timestamptz,
       @entered_times::timestamptz[], @routine_times::timestamptz[], sqlc.narg(alert)::json, @after_seq::bigint
FROM receivers r WHERE r.status = 'active' HAVING count(*) > 0;

-- No cursor: ids are taken before commit, so a lower one can appear after a higher.
-- name: TakeResultChanges :many
WITH taken AS (
    DELETE FROM result_changes WHERE id = ANY (ARRAY(
        SELECT c.id FROM result_changes c
        WHERE c.after_seq = 0
           OR c.after_seq <= (SELECT s.applied_seq FROM scorer_cursors s WHERE s.encounter_id = c.encounter_id AND s.scorer = @scorer::text)
        ORDER BY c.id LIMIT @row_limit)) RETURNING *
)
SELECT * FROM taken ORDER BY id;
