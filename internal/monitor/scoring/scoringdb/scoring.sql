-- name: OpenCasesOfEncounters :many
SELECT encounter_id::uuid AS encounter_id, consumer_group, count(*) AS cases
FROM cases WHERE encounter_id = ANY (@encounter_ids::uuid[]) AND closed_at IS NULL GROUP BY 1, 2;

-- Locks each cursor, in id order, and moves it toward its target by at most a stride.
-- An encounter that is already there comes back with equal numbers; an unknown one not at all.
-- name: AdvanceCursors :many
WITH targets AS (
    SELECT e.id, least(e.seq, wanted.seq) AS seq
    FROM (SELECT unnest(@encounter_ids::uuid[]) AS id, unnest(@seqs::bigint[]) AS seq) wanted
    JOIN encounters e ON e.id = wanted.id
), advanced AS (
    INSERT INTO scorer_cursors AS c (encounter_id, scorer, previous_seq, applied_seq)
    SELECT id, @scorer, 0, least(seq, @stride::bigint) FROM targets ORDER BY id
    ON CONFLICT (encounter_id, scorer) DO UPDATE
        SET previous_seq = c.applied_seq,
            applied_seq = least((SELECT t.seq FROM targets t WHERE t.id = c.encounter_id), c.applied_seq + @stride::bigint)
        WHERE c.applied_seq < (SELECT t.seq FROM targets t WHERE t.id = c.encounter_id)
    RETURNING encounter_id, previous_seq, applied_seq, recheck_at
)
SELECT t.id AS encounter_id, t.seq::bigint AS target_seq,
       coalesce(a.previous_seq, t.seq)::bigint AS previous_seq, coalesce(a.applied_seq, t.seq)::bigint AS applied_seq, a.recheck_at,
       EXISTS (SELECT FROM chart_revisions r
               WHERE r.encounter_id = t.id AND r.seq > a.previous_seq AND r.seq <= a.applied_seq) AS revised
FROM targets t LEFT JOIN advanced a ON a.encounter_id = t.id
ORDER BY t.id;

-- name: SaveRecheck :exec
UPDATE scorer_cursors SET recheck_at = $3, recheck_due = $4 WHERE encounter_id = $1 AND scorer = $2;

-- name: DueRechecks :many
SELECT encounter_id FROM scorer_cursors WHERE scorer = @scorer AND recheck_due <= @now::timestamptz ORDER BY recheck_due;

-- name: LockDueRecheck :one
SELECT applied_seq, recheck_at FROM scorer_cursors
WHERE encounter_id = @encounter_id AND scorer = @scorer AND recheck_due <= @now::timestamptz FOR UPDATE;

-- name: ExistingEncounters :many
SELECT id FROM encounters WHERE id = ANY (@ids::uuid[]);

-- A reading that ends exposes the one before it. Where there is none, that time is the revision's own.
-- name: RevisionsBetween :many
SELECT r.*, coalesce(ended.measure, '')::text AS ended_measure,
       coalesce((SELECT max(o.effective_at) FROM observations o
                 WHERE o.encounter_id = r.encounter_id AND o.measure = ended.measure AND o.status = 'current' AND o.flag = ''
                   AND o.effective_at BETWEEN r.revised_from - @reach::interval AND r.revised_from), r.revised_from)::timestamptz AS exposed_from
FROM (SELECT unnest(@encounter_ids::uuid[]) AS id, unnest(@after_seqs::bigint[]) AS after_seq,
                        unnest(@through_seqs::bigint[]) AS through_seq) span
JOIN chart_revisions r ON r.encounter_id = span.id AND r.seq > span.after_seq AND r.seq <= span.through_seq
LEFT JOIN observations ended ON ended.id = r.ended_observation;

-- OFFSET 0 keeps the planner to one index probe for each span, whatever its statistics say.
-- name: ReadingsBetween :many
SELECT o.id, o.encounter_id, o.seq, o.measure, o.effective_at, o.number, o.code, o.comparator,
       o.reported_value, o.reported_unit, o.source, o.flag, o.live, o.backfill, o.recorded_at
FROM (SELECT unnest(@encounter_ids::uuid[]) AS id, unnest(@after_seqs::bigint[]) AS after_seq,
             unnest(@through_seqs::bigint[]) AS through_seq) span,
LATERAL (SELECT * FROM observations x
         WHERE x.encounter_id = span.id AND x.seq > span.after_seq AND x.seq <= span.through_seq OFFSET 0) o
WHERE o.measure = ANY (@measures::text[]) AND (o.flag = '' OR o.flag = 'implausible' AND o.source = 'manual')
  AND (o.ended_seq IS NULL OR o.ended_seq > span.through_seq);

-- name: ReadingsSince :many
SELECT o.id, o.encounter_id, o.seq, o.measure, o.effective_at, o.number, o.code, o.comparator,
       o.reported_value, o.reported_unit, o.source, o.flag, o.live, o.backfill, o.recorded_at
FROM (SELECT unnest(@encounter_ids::uuid[]) AS id, unnest(@measures::text[]) AS measure,
             unnest(@since::timestamptz[]) AS since, unnest(@through_seqs::bigint[]) AS through_seq) span,
LATERAL (SELECT * FROM observations x
         WHERE x.encounter_id = span.id AND x.measure = span.measure AND x.effective_at >= span.since OFFSET 0) o
WHERE o.seq <= span.through_seq AND (o.flag = '' OR o.flag = 'implausible' AND o.source = 'manual')
  AND (o.ended_seq IS NULL OR o.ended_seq > span.through_seq);

-- name: PatientsForScoring :many
SELECT e.id AS encounter_id, e.admitted_at, p.birth_date, s.effective_at, s.settings
FROM (SELECT unnest(@encounter_ids::uuid[]) AS id, unnest(@through_seqs::bigint[]) AS through_seq) span
JOIN encounters e ON e.id = span.id
JOIN patients p ON p.id = e.patient_id
JOIN encounter_settings s ON s.encounter_id = e.id AND s.seq <= span.through_seq
ORDER BY e.id, s.seq;

-- name: CurrentSituations :many
SELECT e.id AS encounter_id, p.birth_date, s.effective_at, s.settings
FROM encounters e
JOIN patients p ON p.id = e.patient_id
JOIN encounter_settings s ON s.encounter_id = e.id AND s.seq = (SELECT max(x.seq) FROM encounter_settings x WHERE x.encounter_id = e.id)
WHERE e.id = ANY (@ids::uuid[]);

-- name: DeleteScoresSince :exec
DELETE FROM scores s USING (SELECT unnest(@encounter_ids::uuid[]) AS id, unnest(@since::timestamptz[]) AS since) span
WHERE s.encounter_id = span.id AND s.name = ANY (@names::text[]) AND s.at >= span.since;

-- name: InsertScores :copyfrom
INSERT INTO scores (encounter_id, name, at, total, complete, detail) VALUES ($1, $2, $3, $4, $5, $6);

-- name: LatestScores :many
SELECT latest.encounter_id, latest.detail
FROM (SELECT unnest(@encounter_ids::uuid[]) AS id) e, (SELECT unnest(@names::text[]) AS name) n,
LATERAL (SELECT * FROM scores s WHERE s.encounter_id = e.id AND s.name = n.name ORDER BY s.at DESC LIMIT 1) latest;

-- name: ScoreHistory :many
SELECT detail FROM scores WHERE encounter_id = @encounter_id AND name = @name AND at > @after ORDER BY at LIMIT @row_limit;

-- name: ScorerCursors :many
SELECT encounter_id, scorer, applied_seq FROM scorer_cursors WHERE encounter_id = ANY (@encounter_ids::uuid[]);

-- An encounter with a parked event is left out: it is an operator's to mend, and no sign of load.
-- name: LiveScoringLags :one
SELECT EXISTS (
    SELECT FROM encounters e
    CROSS JOIN (SELECT unnest(@scorers::text[]) AS scorer) wanted
    LEFT JOIN scorer_cursors c ON c.encounter_id = e.id AND c.scorer = wanted.scorer
    WHERE e.status = 'active' AND e.last_heard_at IS NOT NULL AND e.seq > coalesce(c.applied_seq, 0)
      AND (SELECT o.live AND o.recorded_at < @before::timestamptz FROM observations o
           WHERE o.encounter_id = e.id AND o.seq > coalesce(c.applied_seq, 0) ORDER BY o.seq LIMIT 1)
      AND NOT EXISTS (SELECT FROM cases k WHERE k.encounter_id = e.id AND k.closed_at IS NULL)
);

-- name: CurrentAlertsOfScorer :many
SELECT id, subject_id FROM alerts WHERE subject_id = ANY (@subject_ids::uuid[]) AND raiser = @raiser AND ended_at IS NULL;
