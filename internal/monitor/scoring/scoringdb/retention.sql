-- name: LockCursorsOfStay :exec
SELECT scorer FROM scorer_cursors WHERE encounter_id = $1 ORDER BY scorer FOR UPDATE;

-- name: DeleteCursorsOfStay :exec
DELETE FROM scorer_cursors WHERE encounter_id = $1;

-- name: DeleteParkedChangesOfStay :exec
DELETE FROM parked_changes WHERE encounter_id = $1;

-- A stay is in one partition, so its ctids are unambiguous.
-- name: DeleteSomeScores :execrows
DELETE FROM scores WHERE scores.encounter_id = @encounter_id AND scores.ctid = ANY (ARRAY(
    SELECT s.ctid FROM scores s WHERE s.encounter_id = @encounter_id LIMIT @row_limit));

-- name: DeleteRemovedScoresOfStay :exec
DELETE FROM removed_scores WHERE encounter_id = $1;

-- name: DeleteSomeScoreChanges :execrows
DELETE FROM score_changes WHERE score_changes.ctid = ANY (ARRAY(
    SELECT c.ctid FROM score_changes c
    WHERE c.name = @name AND c.slot < @before AND NOT EXISTS (SELECT FROM encounters e WHERE e.id = ANY (c.encounter_ids) OFFSET 0)
    ORDER BY c.slot LIMIT @row_limit));

-- name: EraseFromScoreChanges :exec
UPDATE score_changes c
SET encounter_ids = ARRAY(SELECT c.encounter_ids[n] FROM generate_subscripts(c.encounter_ids, 1) n WHERE c.encounter_ids[n] <> ALL (@stays::uuid[]) ORDER BY n),
    times = ARRAY(SELECT c.times[n] FROM generate_subscripts(c.encounter_ids, 1) n WHERE c.encounter_ids[n] <> ALL (@stays::uuid[]) ORDER BY n)
WHERE c.name = ANY (ARRAY(SELECT known.name FROM changed_score_names known))
  AND c.slot >= @since::timestamptz AND c.slot < @until::timestamptz AND c.encounter_ids && @stays::uuid[];
