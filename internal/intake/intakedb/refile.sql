-- name: SetRecordNumber :exec
UPDATE patients SET mrn = $2, authority = $3 WHERE id = $1;
