-- name: OpenCasesOfEncounters :many
SELECT k.encounter_id::uuid AS encounter_id, k.consumer_group, count(*) AS cases,
       EXISTS (SELECT FROM parked_changes p WHERE p.encounter_id = k.encounter_id AND p.scorer = k.consumer_group) AS unapplied
FROM cases k WHERE k.encounter_id = ANY (@encounter_ids::uuid[]) AND k.closed_at IS NULL GROUP BY k.encounter_id, k.consumer_group;

-- Gives the encounters that exist, and sees that each has a cursor. One that is there is not inserted, which would wait for its lock.
-- name: StartCursors :many
WITH known AS (
    SELECT e.id, (SELECT c.applied_seq FROM scorer_cursors c WHERE c.encounter_id = e.id AND c.scorer = @scorer) AS applied_seq
    FROM encounters e WHERE e.id = ANY (@ids::uuid[])
), started AS (
    INSERT INTO scorer_cursors (encounter_id, scorer, previous_seq, applied_seq)
    SELECT id, @scorer, 0, 0 FROM known WHERE known.applied_seq IS NULL ORDER BY id
    ON CONFLICT DO NOTHING
)
SELECT id, coalesce(applied_seq, 0)::bigint AS applied_seq FROM known;

-- Locks each cursor, and moves it toward its target by at most a stride. A stay that is there already is left out, and so is one
-- that is being rescored. There is no join, which a plan made for empty tables would turn inside out.
-- name: AdvanceCursors :many
UPDATE scorer_cursors c
SET previous_seq = c.applied_seq,
    applied_seq = least((sqlc.arg(seqs)::bigint[])[array_position(@encounter_ids::uuid[], c.encounter_id)], c.applied_seq + @stride::bigint,
                        (SELECT greatest(e.seq, c.applied_seq) FROM encounters e WHERE e.id = c.encounter_id))
WHERE c.encounter_id = ANY (@encounter_ids::uuid[]) AND c.scorer = @scorer AND c.rescoring_seq <= c.applied_seq
  AND c.applied_seq < (sqlc.arg(seqs)::bigint[])[array_position(@encounter_ids::uuid[], c.encounter_id)]
RETURNING c.encounter_id, c.previous_seq, c.applied_seq, c.generation, c.recheck_at,
          EXISTS (SELECT FROM chart_revisions r
                  WHERE r.encounter_id = c.encounter_id AND r.seq > c.previous_seq AND r.seq <= c.applied_seq) AS revised,
          (@by_ward::boolean AND EXISTS (SELECT FROM encounter_moves m
                  WHERE m.encounter_id = c.encounter_id AND m.seq > c.previous_seq AND m.seq <= c.applied_seq))::boolean AS moved,
          EXISTS (SELECT FROM receivers v WHERE v.status = 'active') AS has_receivers,
          (SELECT coalesce(max(p.version), 0) FROM policies p)::integer AS policy_version;

-- Takes back the move that AdvanceCursors made in this transaction.
-- name: PutOffRescoring :exec
UPDATE scorer_cursors SET applied_seq = previous_seq, rescoring_seq = $3, rescoring_lease = $4 WHERE encounter_id = $1 AND scorer = $2;

-- name: AbandonedRescorings :many
SELECT encounter_id FROM scorer_cursors WHERE scorer = @scorer AND rescoring_lease < @now::timestamptz;

-- name: RenewRescoring :one
UPDATE scorer_cursors SET rescoring_lease = $3 WHERE encounter_id = $1 AND scorer = $2 AND rescoring_seq > applied_seq
RETURNING applied_seq, generation, rescoring_seq, recheck_at;

-- name: FinishRescoring :exec
UPDATE scorer_cursors SET previous_seq = applied_seq, applied_seq = rescoring_seq WHERE encounter_id = $1 AND scorer = $2;

-- name: ReleaseRescoring :exec
UPDATE scorer_cursors SET rescoring_lease = NULL WHERE encounter_id = $1 AND scorer = $2 AND rescoring_seq <= applied_seq;

-- name: SaveRecheck :exec
UPDATE scorer_cursors SET recheck_at = $3, recheck_due = $4 WHERE encounter_id = $1 AND scorer = $2;

-- name: DueRechecks :many
SELECT encounter_id FROM scorer_cursors WHERE scorer = @scorer AND recheck_due <= @now::timestamptz ORDER BY recheck_due;

-- name: LockDueRecheck :one
SELECT applied_seq, generation, recheck_at FROM scorer_cursors
WHERE encounter_id = @encounter_id AND scorer = @scorer AND recheck_due <= @now::timestamptz AND rescoring_seq <= applied_seq FOR UPDATE;

-- A reading that ends exposes the one before it. Where there is none, that time is the revision's own.
-- name: RevisionsBetween :many
SELECT r.*, coalesce(ended.measure, '')::text AS ended_measure,
       coalesce((SELECT max((SELECT o.effective_at FROM observations o
                             WHERE o.encounter_id = k.encounter_id AND o.layout = k.layout AND o.measure = k.measure
                               AND o.effective_at BETWEEN r.revised_from - @reach::interval AND r.revised_from
                               AND o.status = 'current' AND o.flag = '' ORDER BY o.effective_at DESC LIMIT 1))
                 FROM stay_series k WHERE k.encounter_id = r.encounter_id AND k.measure = ended.measure), r.revised_from)::timestamptz AS exposed_from
FROM (SELECT unnest(@encounter_ids::uuid[]) AS id, unnest(@after_seqs::bigint[]) AS after_seq,
                        unnest(@through_seqs::bigint[]) AS through_seq) span
JOIN chart_revisions r ON r.encounter_id = span.id AND r.seq > span.after_seq AND r.seq <= span.through_seq
LEFT JOIN LATERAL (SELECT x.measure FROM observations x
                   WHERE x.encounter_id = r.encounter_id AND x.effective_at = r.revised_from AND x.id = r.ended_observation LIMIT 1) ended ON true;

-- OFFSET 0 keeps the planner to one index probe for each span, whatever its statistics say.
-- name: SetsBetween :many
SELECT s.*
FROM (SELECT unnest(@encounter_ids::uuid[]) AS id, unnest(@after_seqs::bigint[]) AS after_seq,
             unnest(@through_seqs::bigint[]) AS through_seq) span,
LATERAL (SELECT * FROM reading_sets x
         WHERE x.encounter_id = span.id AND x.seq > span.after_seq AND x.seq <= span.through_seq OFFSET 0) s;

-- The oldest sets that have one of the measures since its time. Sets of one time are never parted, and those that the scorer has parked are left out.
-- name: SetsSince :many
SELECT s.*
FROM (SELECT k.layout, min(wanted.since) AS since FROM stay_series k
      JOIN (SELECT unnest(@measures::text[]) AS measure, unnest(@since::timestamptz[]) AS since) wanted ON wanted.measure = k.measure
      WHERE k.encounter_id = @encounter_id GROUP BY k.layout) l,
LATERAL (SELECT * FROM reading_sets x
         WHERE x.encounter_id = @encounter_id AND x.layout = l.layout AND x.effective_at >= l.since AND x.seq <= @through_seq
           AND x.seq <> ALL (ARRAY(SELECT p.seq FROM parked_changes p WHERE p.encounter_id = @encounter_id AND p.scorer = @scorer))
         ORDER BY x.effective_at FETCH FIRST (@most::integer) ROWS WITH TIES) s
ORDER BY s.effective_at FETCH FIRST (@most::integer) ROWS WITH TIES;

-- name: PatientsForScoring :many
SELECT e.id AS encounter_id, e.status, e.admitted_at, p.birth_date, s.effective_at, s.settings
FROM (SELECT unnest(@encounter_ids::uuid[]) AS id, unnest(@through_seqs::bigint[]) AS through_seq) span
JOIN encounters e ON e.id = span.id
JOIN patients p ON p.id = e.patient_id
JOIN encounter_settings s ON s.encounter_id = e.id AND s.seq <= span.through_seq
ORDER BY e.id, s.seq;

-- name: MovesForScoring :many
SELECT m.encounter_id, m.seq, m.at, m.ward
FROM (SELECT unnest(@encounter_ids::uuid[]) AS id, unnest(@through_seqs::bigint[]) AS through_seq) span,
LATERAL (SELECT * FROM encounter_moves x WHERE x.encounter_id = span.id AND x.seq <= span.through_seq OFFSET 0) m
ORDER BY m.encounter_id, m.seq;

-- name: NewestScoreTimes :many
SELECT e.id::uuid AS encounter_id, latest.name, latest.at
FROM (SELECT unnest(@encounter_ids::uuid[]) AS id) e, (SELECT unnest(@names::text[]) AS name) n,
LATERAL (SELECT s.name, s.at FROM scores s WHERE s.encounter_id = e.id AND s.name = n.name ORDER BY s.at DESC LIMIT 1) latest;

-- name: CurrentSituations :many
SELECT e.id AS encounter_id, p.birth_date, s.effective_at, s.settings
FROM encounters e
JOIN patients p ON p.id = e.patient_id
JOIN encounter_settings s ON s.encounter_id = e.id AND s.seq = (SELECT max(x.seq) FROM encounter_settings x WHERE x.encounter_id = e.id)
WHERE e.id = ANY (@ids::uuid[]);

-- In id order, since two transactions that bring the same new shape wait for each other.
-- name: KeepShapes :exec
INSERT INTO score_shapes (id, detail)
SELECT id, detail::json FROM (SELECT unnest(@ids::bigint[]) AS id, unnest(@details::text[]) AS detail) given
WHERE NOT EXISTS (SELECT FROM score_shapes known WHERE known.id = given.id) ORDER BY id
ON CONFLICT DO NOTHING;

-- name: LatestScores :many
SELECT latest.*
FROM (SELECT unnest(@encounter_ids::uuid[]) AS id) e, (SELECT unnest(@names::text[]) AS name) n,
LATERAL (SELECT * FROM explained_scores s WHERE s.encounter_id = e.id AND s.name = n.name ORDER BY s.at DESC LIMIT 1) latest;

-- name: ScoreHistory :many
SELECT * FROM explained_scores WHERE encounter_id = @encounter_id AND name = @name AND at > @after ORDER BY at LIMIT @row_limit;

-- name: ScorerCursors :many
SELECT encounter_id, scorer, applied_seq FROM scorer_cursors WHERE encounter_id = ANY (@encounter_ids::uuid[]);

-- An encounter with a parked event is left out: it is an operator's to mend, and no sign of load.
-- name: LiveScoringLags :one
SELECT EXISTS (
    SELECT FROM encounters e
    CROSS JOIN (SELECT unnest(@scorers::text[]) AS scorer) wanted
    LEFT JOIN scorer_cursors c ON c.encounter_id = e.id AND c.scorer = wanted.scorer
    WHERE e.status = 'active' AND e.last_heard_at IS NOT NULL AND e.seq > coalesce(c.applied_seq, 0)
      AND (SELECT o.live[1] AND o.recorded_at < @before::timestamptz FROM reading_sets o
           WHERE o.encounter_id = e.id AND o.seq > coalesce(c.applied_seq, 0) ORDER BY o.seq LIMIT 1)
      AND NOT EXISTS (SELECT FROM cases k WHERE k.encounter_id = e.id AND k.closed_at IS NULL)
);

-- name: CurrentAlertsOfScorer :many
SELECT id, subject_id, rule, onset_at, recovered_at, ended_at FROM alerts WHERE subject_id = ANY (@subject_ids::uuid[]) AND raiser = @raiser AND ended_at IS NULL;
