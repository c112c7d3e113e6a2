package postgres_test

import (
	"context"
	"errors"
	"fmt"
	"testing"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgconn"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/vigil-health/vigil/internal/platform/postgres"
	"github.com/vigil-health/vigil/internal/testkit/testenv"
)

const insertNote = "INSERT INTO notes (n) VALUES ($1)"

// notesDB has one connection, so that each transaction meets whatever the last one left behind.
func notesDB(t *testing.T) *postgres.DB {
	t.Parallel()
	database, err := postgres.Open(testenv.EmptyDatabaseURL(t), "test", 1)
	require.NoError(t, err)
	t.Cleanup(database.Close)
	_, err = database.Exec(t.Context(), "CREATE TABLE notes (position serial, n int UNIQUE, text text)")
	require.NoError(t, err)
	return database
}

// notes are in the order that they were written.
func notes(t *testing.T, db postgres.Querier) []int {
	rows, err := db.Query(t.Context(), "SELECT n FROM notes ORDER BY position")
	require.NoError(t, err)
	found, err := pgx.CollectRows(rows, pgx.RowTo[int])
	require.NoError(t, err)
	return found
}

func mustExec(t *testing.T, db postgres.Querier, sql string, args ...any) {
	_, err := db.Exec(t.Context(), sql, args...)
	require.NoError(t, err)
}

func copyNotes(ctx context.Context, db postgres.Querier, numbers []int) (int64, error) {
	return db.CopyFrom(ctx, pgx.Identifier{"notes"}, []string{"n", "text"}, pgx.CopyFromSlice(len(numbers), func(i int) ([]any, error) {
		return []any{numbers[i], fmt.Sprint("note ", numbers[i])}, nil
	}))
}

// sequence counts up from 1.
func sequence(length int) []int {
	numbers := make([]int, length)
	for i := range numbers {
		numbers[i] = i + 1
	}
	return numbers
}

func sqlState(err error) string {
	if refusal, ok := errors.AsType[*pgconn.PgError](err); ok {
		return refusal.Code
	}
	return ""
}

const uniqueViolation = "23505"

// statements are the ways to run one and wait for its answer. Each writes the note 100.
var statements = map[string]func(context.Context, *postgres.Tx) error{
	"Exec": func(ctx context.Context, tx *postgres.Tx) error {
		_, err := tx.Exec(ctx, insertNote, 100)
		return err
	},
	"QueryRow": func(ctx context.Context, tx *postgres.Tx) error {
		return tx.QueryRow(ctx, insertNote+" RETURNING n", 100).Scan(new(int))
	},
	"Query": func(ctx context.Context, tx *postgres.Tx) error {
		rows, err := tx.Query(ctx, insertNote+" RETURNING n", 100)
		if err != nil {
			return err
		}
		_, err = pgx.CollectExactlyOneRow(rows, pgx.RowTo[int])
		return err
	},
	"SendBatch": func(ctx context.Context, tx *postgres.Tx) error {
		var batch pgx.Batch
		batch.Queue(insertNote, 100)
		return tx.SendBatch(ctx, &batch).Close()
	},
	"CopyFrom": func(ctx context.Context, tx *postgres.Tx) error {
		_, err := copyNotes(ctx, tx, []int{100})
		return err
	},
}

func TestWaitingStatementsRunInOrderWithTheOthers(t *testing.T) {
	database := notesDB(t)
	for name, statement := range statements {
		mustExec(t, database, "DELETE FROM notes")
		err := database.InTx(t.Context(), func(tx *postgres.Tx) error {
			mustExec(t, tx.Later, insertNote, 2)
			mustExec(t, tx.Later, insertNote, 1)
			require.NoError(t, statement(t.Context(), tx), name)
			mustExec(t, tx.Later, insertNote, 4)
			assert.Equal(t, []int{2, 1, 100, 4}, notes(t, tx), name)
			mustExec(t, tx.Later, insertNote, 3)
			return nil
		})
		require.NoError(t, err, name)
		assert.Equal(t, []int{2, 1, 100, 4, 3}, notes(t, database), name)
	}
}

func TestAStatementGetsItsOwnResultAndNotThatOfOneWaiting(t *testing.T) {
	database := notesDB(t)
	err := database.InTx(t.Context(), func(tx *postgres.Tx) error {
		mustExec(t, tx.Later, "INSERT INTO notes (n) VALUES (1), (2), (3) RETURNING n")
		tag, err := tx.Exec(t.Context(), "DELETE FROM notes WHERE n = 1")
		require.NoError(t, err)
		assert.Equal(t, "DELETE 1", tag.String())

		mustExec(t, tx.Later, insertNote+" RETURNING n", 4)
		err = tx.QueryRow(t.Context(), "SELECT n FROM notes WHERE n = 1").Scan(new(int))
		assert.True(t, postgres.IsNoRows(err), err)
		return nil
	})
	require.NoError(t, err)
	assert.Equal(t, []int{2, 3, 4}, notes(t, database))
}

func TestTheFailureOfAWaitingStatementShowsAtTheNextOne(t *testing.T) {
	database := notesDB(t)
	for name, statement := range statements {
		err := database.InTx(t.Context(), func(tx *postgres.Tx) error {
			mustExec(t, tx.Later, insertNote, 1)
			mustExec(t, tx.Later, insertNote, 1)
			err := statement(t.Context(), tx)
			assert.Equal(t, uniqueViolation, sqlState(err), name)
			return err
		})
		require.Error(t, err, name)
		assert.Empty(t, notes(t, database), name)
	}
}

func TestTheFailureOfAWaitingStatementFailsTheCommit(t *testing.T) {
	database := notesDB(t)
	err := database.InTx(t.Context(), func(tx *postgres.Tx) error {
		mustExec(t, tx, insertNote, 1)
		mustExec(t, tx.Later, insertNote, 1)
		return nil
	})
	assert.Equal(t, uniqueViolation, sqlState(err))
	assert.Empty(t, notes(t, database))
}

func TestAnErrorRollsBackWhatWasSentAndDropsWhatWaits(t *testing.T) {
	database := notesDB(t)
	backend := func() (pid int) {
		require.NoError(t, database.QueryRow(t.Context(), "SELECT pg_backend_pid()").Scan(&pid))
		return pid
	}
	before := backend()
	refusal := errors.New("refused")
	err := database.InTx(t.Context(), func(tx *postgres.Tx) error {
		mustExec(t, tx, insertNote, 1)
		mustExec(t, tx.Later, insertNote, 2)
		return refusal
	})
	require.ErrorIs(t, err, refusal)
	require.NoError(t, database.InTx(t.Context(), func(tx *postgres.Tx) error { return statements["Exec"](t.Context(), tx) }))
	assert.Equal(t, []int{100}, notes(t, database))
	assert.Equal(t, before, backend(), "the connection is used again")
}

func TestAFailedTransactionDoesNotCommitThoughItsErrorWasIgnored(t *testing.T) {
	database := notesDB(t)
	err := database.InTx(t.Context(), func(tx *postgres.Tx) error {
		mustExec(t, tx, insertNote, 1)
		_, err := tx.Exec(t.Context(), insertNote, 1)
		require.Error(t, err)
		return nil
	})
	require.ErrorIs(t, err, pgx.ErrTxCommitRollback)
	assert.Empty(t, notes(t, database))
}

// A statement that cannot be prepared or encoded stops its whole batch from being sent, BEGIN included.
func TestNothingIsWrittenAfterWaitingStatementsWereNeverSent(t *testing.T) {
	database := notesDB(t)
	unsendable := map[string]func(*postgres.Tx) error{
		"no such table": func(tx *postgres.Tx) error {
			_, err := tx.Exec(t.Context(), "DELETE FROM nowhere WHERE n = $1", 1)
			return err
		},
		"no such encoding": func(tx *postgres.Tx) error {
			_, err := tx.Exec(t.Context(), insertNote, struct{}{})
			return err
		},
	}
	for cause, fail := range unsendable {
		for name, statement := range statements {
			err := database.InTx(t.Context(), func(tx *postgres.Tx) error {
				mustExec(t, tx.Later, insertNote, 1)
				require.Error(t, fail(tx))
				assert.Error(t, statement(t.Context(), tx), "%s, then %s", cause, name)
				return nil
			})
			require.Error(t, err, "%s, then %s", cause, name)
			require.Empty(t, notes(t, database), "%s, then %s", cause, name)
		}
	}
}

func TestCopyingFewRowsOrManyKeepsTheirOrderAndTheirTransaction(t *testing.T) {
	database := notesDB(t)
	for _, count := range []int{0, 1, 16, 17, 5000} {
		write := func(tx *postgres.Tx) {
			mustExec(t, tx.Later, insertNote, 1)
			copied, err := copyNotes(t.Context(), tx.Later, sequence(count + 1)[1:])
			require.NoError(t, err)
			assert.EqualValues(t, count, copied)
			mustExec(t, tx.Later, insertNote, count+2)
		}
		mustExec(t, database, "DELETE FROM notes")
		err := database.InTx(t.Context(), func(tx *postgres.Tx) error {
			write(tx)
			return errors.New("refused")
		})
		require.Error(t, err)
		assert.Empty(t, notes(t, database), "%d rows", count)

		err = database.InTx(t.Context(), func(tx *postgres.Tx) error {
			write(tx)
			return nil
		})
		require.NoError(t, err)
		assert.Equal(t, sequence(count+2), notes(t, database), "%d rows", count)
		var whole int
		require.NoError(t, database.QueryRow(t.Context(), "SELECT count(*) FROM notes WHERE text = 'note ' || n").Scan(&whole))
		assert.Equal(t, count, whole, "each value is in its own column")
	}
}

func TestACopyWhoseSourceFailsIsAnError(t *testing.T) {
	database := notesDB(t)
	broken := errors.New("the source broke")
	source := pgx.CopyFromFunc(func() ([]any, error) { return nil, broken })
	err := database.InTx(t.Context(), func(tx *postgres.Tx) error {
		_, err := tx.Later.CopyFrom(t.Context(), pgx.Identifier{"notes"}, []string{"n"}, source)
		return err
	})
	assert.ErrorIs(t, err, broken)
}
