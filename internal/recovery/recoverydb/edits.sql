-- name: InsertCaseEdit :exec
INSERT INTO case_corrections (id, case_id, key, value, headers, created_by, reason, created_at, only_this_group)
VALUES ($1, $2, $3, $4, $5, $6, $7, $8, $9);

-- name: UseCaseEdit :exec
UPDATE cases SET correction_id = @edit_id::uuid, operator_version = operator_version + 1
WHERE record_id = @record_id AND closed_at IS NULL AND (id = @case_id OR NOT @only_this_group::boolean);

-- name: InheritCaseEdits :exec
UPDATE cases SET correction_id = latest.correction_id
FROM (SELECT DISTINCT ON (parked.id) parked.id, c.id AS correction_id
      FROM cases parked JOIN cases other ON other.record_id = parked.record_id
      JOIN case_corrections c ON c.id = other.correction_id AND NOT c.only_this_group
      WHERE parked.id = ANY (@ids::uuid[]) ORDER BY parked.id, c.id DESC) latest
WHERE cases.id = latest.id;

-- A case has its own edits, and those that were made for every group of its record.
-- name: CaseEdits :many
SELECT c.* FROM cases k JOIN case_corrections c ON c.case_id = k.id
WHERE k.record_id = @record_id AND (k.id = @case_id OR NOT c.only_this_group) ORDER BY c.id;
