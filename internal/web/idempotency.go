package web

import (
	"bytes"
	"context"
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"time"

	"github.com/klauspost/compress/s2"

	"github.com/vigil-health/vigil/internal/platform/auth"
	"github.com/vigil-health/vigil/internal/platform/postgres"
	"github.com/vigil-health/vigil/internal/problem"
	"github.com/vigil-health/vigil/internal/web/webdb"
)

// hashBytes are enough to tell two requests under one key apart.
const hashBytes = 8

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

// Transaction runs work in a transaction, and with a context, of its choosing.
type Transaction func(ctx context.Context, work func(context.Context, *postgres.Tx) error) error

var claimKeys = postgres.NewWrite(func(ctx context.Context, db postgres.Querier, keys []webdb.ClaimIdempotencyKeysParams) error {
	_, err := webdb.New(db).ClaimIdempotencyKeys(ctx, keys)
	return err
})

// Once is Transact at most once for each of a sender's keys.
func Once[Request, Result any](
	ctx context.Context, database *postgres.DB, by auth.Principal, key string, request Request, work func(*postgres.Tx) (Result, error),
) (Result, error) {
	alone := func(ctx context.Context, work func(context.Context, *postgres.Tx) error) error {
		return database.InTx(ctx, func(tx *postgres.Tx) error { return work(ctx, tx) })
	}
	return OnceIn(ctx, database, alone, by, key, request, func(_ context.Context, tx *postgres.Tx) (Result, error) { return work(tx) })
}

// OnceIn is Once in a given kind of transaction. The key is claimed last, and with the work, so that a first attempt costs one statement.
func OnceIn[Request, Result any](
	ctx context.Context, database *postgres.DB, transaction Transaction, by auth.Principal, key string, request Request,
	work func(context.Context, *postgres.Tx) (Result, error),
) (Result, error) {
	var none, result Result
	var hash []byte
	if key != "" {
		encoded, err := json.Marshal(request)
		if err != nil {
			return none, err
		}
		sum := sha256.Sum256(encoded)
		hash = sum[:hashBytes]
	}
	workErr := transaction(ctx, func(ctx context.Context, tx *postgres.Tx) (err error) {
		result, err = work(ctx, tx)
		if err != nil || key == "" {
			return err
		}
		response, err := json.Marshal(result)
		if err != nil {
			return err
		}
		claimKeys.Add(tx, webdb.ClaimIdempotencyKeysParams{
			Actor: by.Name, Key: key, RequestHash: hash, Response: s2.EncodeBetter(nil, response), Compressed: true, CreatedAt: tx.Now,
		})
		return nil
	})
	if workErr == nil {
		return result, nil
	}
	if key == "" {
		return none, workErr
	}
	// A repeat fails on the key, or earlier because its first attempt succeeded, as a second admission does.
	first, err := webdb.New(database).IdempotentResponse(ctx, webdb.IdempotentResponseParams{Actor: by.Name, Key: key})
	switch {
	case postgres.IsNoRows(err):
		return none, workErr
	case err != nil:
		return none, err
	case !bytes.HasPrefix(first.RequestHash, hash):
		return none, problem.Invalid("Idempotency-Key", "this key was already used for a different request")
	case len(first.Response) == 0:
		return none, problem.Conflict("Idempotency-Key", "this request was carried out, and its patient has since been erased")
	}
	first.Response, err = readAnswer(first.Response, first.Compressed)
	if err != nil {
		return none, err
	}
	return Transact(ctx, database, func(tx *postgres.Tx) (Result, error) {
		// The first answer may show a patient, and is being given out again.
		tx.Audit(ctx, postgres.Entry{By: by, Action: "request.repeat", Detail: "idempotency key " + key})
		var repeated Result
		err := json.Unmarshal(first.Response, &repeated)
		return repeated, err
	})
}

func readAnswer(stored []byte, compressed bool) ([]byte, error) {
	if !compressed {
		return stored, nil
	}
	answer, err := s2.Decode(nil, stored)
	if err != nil {
		return nil, fmt.Errorf("read the first answer under a key: %w", err)
	}
	return answer, nil
}

// EraseAnswers empties the stored answers that cite an erased patient. Their keys stay, so that a sender's retry
// cannot admit the patient again, unless a key itself names them.
func EraseAnswers(ctx context.Context, db postgres.Querier, cites, names func(text []byte) bool) error {
	queries := webdb.New(db)
	page := webdb.StoredAnswersParams{RowLimit: 500}
	for {
		rows, err := queries.StoredAnswers(ctx, page)
		if err != nil || len(rows) == 0 {
			return err
		}
		for _, row := range rows {
			answer, err := readAnswer(row.Response, row.Compressed)
			if err != nil {
				return err
			}
			switch key := []byte(row.Key); {
			case names(key), cites(key):
				err = queries.DeleteIdempotencyKey(ctx, webdb.DeleteIdempotencyKeyParams{Actor: row.Actor, Key: row.Key})
			case cites(answer):
				err = queries.EmptyAnswer(ctx, webdb.EmptyAnswerParams{Actor: row.Actor, Key: row.Key})
			}
			if err != nil {
				return err
			}
			page.AfterActor, page.AfterKey = row.Actor, row.Key
		}
	}
}

// DeleteKeysBefore forgets old idempotency keys.
func DeleteKeysBefore(ctx context.Context, db postgres.Querier, before time.Time) (keys int64, err error) {
	return postgres.DeleteInBatches(func(limit int32) (int64, error) {
		return webdb.New(db).ExpireIdempotencyKeys(ctx, webdb.ExpireIdempotencyKeysParams{Before: before, RowLimit: limit})
	})
}
