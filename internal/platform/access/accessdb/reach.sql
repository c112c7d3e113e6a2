-- The subjects that have paged a person, and the stays on other wards of every patient whom that person has in their care.
-- name: SubjectsBeyondWards :many
WITH pages_to AS (
    SELECT p.episode_id, p.person_id, p.person, p.email FROM pages p WHERE p.created_at > @paged_since::timestamptz
    UNION ALL
    SELECT p.episode_id, p.person_id, p.person, p.email FROM episodes e, LATERAL (SELECT * FROM pages x WHERE x.episode_id = e.id OFFSET 0) p WHERE e.closed_at IS NULL
), paged AS (
    SELECT DISTINCT (SELECT e.subject_id FROM episodes e WHERE e.id = p.episode_id) AS subject_id FROM pages_to p
    WHERE p.person_id = ANY (ARRAY(SELECT me.id FROM people me WHERE me.identity = @identity::text
                                   UNION ALL SELECT was.id FROM people me JOIN people was ON was.merged_into = me.id WHERE me.identity = @identity::text))
       OR p.email <> '' AND lower(p.email) = lower(@email::text)
       -- The fallback is not on the rota, and has only what its flags say.
       OR p.person_id IS NULL AND @username::text <> '' AND lower(@username::text) IN (lower(p.person), lower(p.email))
), in_care AS (
    SELECT e.id FROM encounters e WHERE e.status = 'active' AND NOT e.backfill AND e.ward = ANY (@wards::text[])
    UNION SELECT g.encounter_id FROM access_grants g
          WHERE g.identity = @identity::text AND (g.identity <> '' OR g.person = @person::text) AND g.ends_at > @now::timestamptz
    UNION SELECT coalesce((SELECT r.encounter_id FROM summary_reminders r WHERE r.subject_id = paged.subject_id), paged.subject_id) FROM paged
)
SELECT other.id::uuid FROM in_care, LATERAL (
    SELECT o.id FROM encounters o
    WHERE o.patient_id = (SELECT s.patient_id FROM encounters s WHERE s.id = in_care.id) AND o.ward <> ALL (@wards::text[]) OFFSET 0) other
UNION SELECT paged.subject_id FROM paged;

-- What a thing is about, and the ward that that has now. A patient gives a row for each stay.
-- name: SubjectsOf :many
WITH about AS (
    SELECT s.id AS subject_id, s.ward, false AS is_over FROM encounters s WHERE @kind::text = 'stay' AND s.id = @id::uuid
    UNION ALL SELECT s.id, s.ward, false FROM encounters s
        WHERE @kind::text = 'patient' AND s.patient_id = (SELECT coalesce(p.merged_into, p.id) FROM patients p WHERE p.id = @id::uuid)
    UNION ALL SELECT b.encounter_id, b.ward, false FROM sepsis_bundles b WHERE @kind::text = 'bundle' AND b.id = @id::uuid
    UNION ALL SELECT a.subject_id, a.ward, a.ended_at IS NOT NULL FROM alerts a WHERE @kind::text = 'alert' AND a.id = @id::uuid
    UNION ALL SELECT n.subject_id, n.ward, n.closed_at IS NOT NULL FROM episodes n WHERE @kind::text = 'episode' AND n.id = @id::uuid
    UNION ALL SELECT n.subject_id, g.ward, n.closed_at IS NOT NULL FROM pages g JOIN episodes n ON n.id = g.episode_id
        WHERE @kind::text = 'page' AND g.id = @id::uuid
)
SELECT about.subject_id::uuid AS subject_id, coalesce((SELECT e.ward FROM encounters e WHERE e.id = about.subject_id), about.ward)::text AS ward,
       about.is_over::boolean AS is_over
FROM about;

-- name: WardOfRotaEntry :one
SELECT s.ward FROM rota_shifts s WHERE s.id = @id::uuid UNION ALL SELECT o.ward FROM rota_overrides o WHERE o.id = @id::uuid;
