package postgres

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"time"

	"github.com/google/uuid"
	"github.com/jackc/pgx/v5/pgconn"

	"github.com/vigil-health/vigil/internal/events"
	"github.com/vigil-health/vigil/internal/platform/auth"
	"github.com/vigil-health/vigil/internal/platform/postgres/postgresdb"
	"github.com/vigil-health/vigil/internal/platform/tracing"
)

// Tx is one transaction. Its events and audit entries are written just before
// it commits, while it still holds the locks that put them in order.
type Tx struct {
	Querier
	// Later is for writes whose result is not read. They run in order, and a failure shows at the next statement or the commit.
	Later Querier
	Now   time.Time

	conn    *pipeline
	outbox  []postgresdb.InsertOutboxParams
	audit   []postgresdb.InsertAuditEntriesParams
	err     error
	hurried bool
}

// InTx commits what work does, or none of it. After a deadlock, or a wait for a lock that was cut short, it runs work again.
func (d *DB) InTx(ctx context.Context, work func(*Tx) error) error {
	const attempts = 3
	for attempt := 1; ; attempt++ {
		err := d.attemptPatiently(ctx, work)
		if !isDeadlock(err) || attempt == attempts {
			return err
		}
	}
}

func isDeadlock(err error) bool {
	refusal, ok := errors.AsType[*pgconn.PgError](err)
	return ok && refusal.Code == "40P01"
}

func (d *DB) attempt(ctx context.Context, work func(*Tx) error) error {
	pooled, err := d.Acquire(ctx)
	if err != nil {
		return err
	}
	defer pooled.Release()

	conn := &pipeline{conn: pooled.Conn()}
	conn.waiting.Queue("BEGIN")
	defer conn.rollback(ctx)
	tx := &Tx{Querier: conn, Later: later{conn}, Now: Now(), conn: conn}
	if err := work(tx); err != nil {
		return err
	}
	if err := tx.flush(ctx); err != nil {
		return err
	}
	if err := conn.commit(ctx); err != nil {
		return err
	}
	if len(tx.outbox) > 0 {
		signal(d.published)
	}
	if tx.hurried {
		signal(d.hurried)
	}
	return nil
}

func (tx *Tx) flush(ctx context.Context) error {
	if tx.err != nil {
		return tx.err
	}
	if len(tx.audit) > 0 {
		if _, err := postgresdb.New(tx.Later).InsertAuditEntries(ctx, tx.audit); err != nil {
			return fmt.Errorf("write the audit trail: %w", err)
		}
	}
	if len(tx.outbox) > 0 {
		if _, err := postgresdb.New(tx.Later).InsertOutbox(ctx, tx.outbox); err != nil {
			return fmt.Errorf("write the outbox: %w", err)
		}
	}
	return nil
}

// Publish queues an event. The caller must hold the lock that guards its subject.
func (tx *Tx) Publish(ctx context.Context, event events.Event) {
	topic, key := event.Route()
	value, err := json.Marshal(event)
	if err != nil {
		tx.err = fmt.Errorf("encode an event for %s: %w", topic, err)
		return
	}
	tx.Send(events.Message{Topic: topic, Key: []byte(key), Value: value, Headers: tracing.Headers(ctx)})
}

// Hurry has the transaction's events relayed without waiting for others to gather, since a page may follow from them.
func (tx *Tx) Hurry() { tx.hurried = true }

// Send queues a message that is already encoded.
func (tx *Tx) Send(message events.Message) {
	tx.outbox = append(tx.outbox, postgresdb.InsertOutboxParams{
		Topic: message.Topic, Key: message.Key, Value: message.Value, Headers: message.Headers, CreatedAt: tx.Now,
	})
}

// Action names what an audit entry records, as subject.verb.
type Action string

// Entry is one line of the audit trail.
type Entry struct {
	By          auth.Principal
	Action      Action
	EncounterID *uuid.UUID
	PatientID   *uuid.UUID
	Detail      string
}

// Audit records who did what, in the transaction that does it.
func (tx *Tx) Audit(ctx context.Context, entry Entry) {
	tx.audit = append(tx.audit, postgresdb.InsertAuditEntriesParams{
		At: tx.Now, Actor: entry.By.Name, Role: entry.By.Role, Action: string(entry.Action),
		EncounterID: entry.EncounterID, PatientID: entry.PatientID, Detail: entry.Detail, CorrelationID: tracing.CorrelationID(ctx),
	})
}
