package web

import (
	"bytes"
	"context"
	"crypto/sha256"
	"encoding/json"
	"time"

	"github.com/vigil-health/vigil/internal/platform/auth"
	"github.com/vigil-health/vigil/internal/platform/postgres"
	"github.com/vigil-health/vigil/internal/problem"
	"github.com/vigil-health/vigil/internal/web/webdb"
)

// Idempotent is the header of a request that is safe to send again.
type Idempotent struct {
	Key string `header:"Idempotency-Key" maxLength:"255" doc:"Sending the same request again under the same key stores nothing, and gets the first answer."`
}

// Transact runs work in a transaction and returns its result.
func Transact[Result any](ctx context.Context, database *postgres.DB, work func(*postgres.Tx) (Result, error)) (result Result, err error) {
	err = database.InTx(ctx, func(tx *postgres.Tx) (err error) {
		result, err = work(tx)
		return err
	})
	return result, err
}

// Once is Transact at most once for each of a sender's keys. The key is claimed
// last, in the same transaction, so that a first attempt costs one statement.
func Once[Request, Result any](
	ctx context.Context, database *postgres.DB, by auth.Principal, key string, request Request, work func(*postgres.Tx) (Result, error),
) (Result, error) {
	if key == "" {
		return Transact(ctx, database, work)
	}
	var none Result
	encoded, err := json.Marshal(request)
	if err != nil {
		return none, err
	}
	hash := sha256.Sum256(encoded)
	result, workErr := Transact(ctx, database, func(tx *postgres.Tx) (Result, error) {
		result, err := work(tx)
		if err != nil {
			return none, err
		}
		response, err := json.Marshal(result)
		if err != nil {
			return none, err
		}
		return result, webdb.New(tx.Later).ClaimIdempotencyKey(ctx, webdb.ClaimIdempotencyKeyParams{
			Actor: by.Name, Key: key, RequestHash: hash[:], Response: response, CreatedAt: tx.Now,
		})
	})
	if workErr == nil {
		return result, nil
	}
	// A repeat fails on the key, or earlier because its first attempt succeeded, as a second admission does.
	first, err := webdb.New(database).IdempotentResponse(ctx, webdb.IdempotentResponseParams{Actor: by.Name, Key: key})
	switch {
	case postgres.IsNoRows(err):
		return none, workErr
	case err != nil:
		return none, err
	case !bytes.Equal(first.RequestHash, hash[:]):
		return none, problem.Invalid("Idempotency-Key", "this key was already used for a different request")
	}
	return Transact(ctx, database, func(tx *postgres.Tx) (Result, error) {
		// The first answer may show a patient, and is being given out again.
		tx.Audit(ctx, postgres.Entry{By: by, Action: "request.repeat", Detail: "idempotency key " + key})
		var repeated Result
		err := json.Unmarshal(first.Response, &repeated)
		return repeated, err
	})
}

// DeleteKeysBefore forgets old idempotency keys.
func DeleteKeysBefore(ctx context.Context, db postgres.Querier, before time.Time) error {
	return postgres.DeleteInBatches(func(limit int32) (int64, error) {
		return webdb.New(db).ExpireIdempotencyKeys(ctx, webdb.ExpireIdempotencyKeysParams{Before: before, RowLimit: limit})
	})
}
