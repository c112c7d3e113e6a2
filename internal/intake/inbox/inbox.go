// Package inbox keeps what other systems send, as they sent it, and passes it to
// intake. What cannot be used yet is held, and is run again when it can be.
package inbox

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"slices"
	"time"

	"github.com/google/uuid"
	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/promauto"

	"github.com/vigil-health/vigil/internal/format/terminology"
	"github.com/vigil-health/vigil/internal/intake"
	"github.com/vigil-health/vigil/internal/intake/intakedb"
	"github.com/vigil-health/vigil/internal/platform/auth"
	"github.com/vigil-health/vigil/internal/platform/postgres"
	"github.com/vigil-health/vigil/internal/platform/postgres/models"
	"github.com/vigil-health/vigil/internal/problem"
)

var received = promauto.NewCounterVec(prometheus.CounterOpts{
	Name: "vigil_inbound_messages_total", Help: "HL7 messages and FHIR Observations that were run, by what became of them.",
}, []string{"format", "status"})

// Format is the language of a message.
type Format string

// The formats.
const (
	HL7  Format = "hl7"
	FHIR Format = "fhir"
	// File is the rows of a live import that may need a page.
	File Format = "file"
)

// Status is what became of a message.
type Status string

// The statuses. Of a Held message, whatever could be used has been.
const (
	Applied Status = "applied"
	Held    Status = "held"
	Refused Status = "refused"
)

// Inbox needs Postgres alone.
type Inbox struct {
	DB     *postgres.DB
	Intake intake.Service
}

// delivery is one run of one message.
type delivery struct {
	Inbox
	tx      *postgres.Tx
	message models.InboundMessage
	by      auth.Principal
	// again says that the message has been run before, so its codes are counted and its event is done.
	again bool

	notes  []string
	awaits []intake.Awaited
	// unmapped has the sender's label for each code that the message waits for.
	unmapped map[terminology.Code]string
}

func (i Inbox) deliver(tx *postgres.Tx, message models.InboundMessage) *delivery {
	return &delivery{
		Inbox: i, tx: tx, message: message, by: auth.Principal{Name: message.Sender, Role: message.Role}, again: Status(message.Status) != Refused,
		unmapped: map[terminology.Code]string{},
	}
}

func (d *delivery) note(format string, args ...any) {
	const most = 50
	if len(d.notes) < most {
		d.notes = append(d.notes, fmt.Sprintf(format, args...))
	}
}

func (d *delivery) status() Status {
	if len(d.awaits) > 0 {
		return Held
	}
	return Applied
}

func (d *delivery) settle(ctx context.Context, status Status) error {
	settled := intakedb.SettleMessageParams{ID: d.message.ID, Status: string(status), Notes: append([]string{}, d.notes...), Awaits: []string{}}
	slices.Sort(d.awaits)
	for _, awaited := range slices.Compact(d.awaits) {
		settled.Awaits = append(settled.Awaits, string(awaited))
	}
	received.WithLabelValues(d.message.Format, string(status)).Inc()
	return intakedb.New(d.tx).SettleMessage(ctx, settled)
}

// refusal turns a fault of Vigil's own into one that a sender can be told, so that one message cannot block its feed.
// It returns nil for an outage, after which the message should simply come again.
func refusal(ctx context.Context, err error) error {
	switch _, known := errors.AsType[*problem.Error](err); {
	case known:
		return err
	case ctx.Err() != nil, postgres.IsOutage(err):
		return nil //nolint:nilerr // An outage is no refusal.
	default:
		slog.Error("a message failed", "error", err)
		return problem.Invalid("", "an internal fault; the message is kept, and an operator can run it again")
	}
}

// RunAgain takes from a held or refused message whatever can now be used.
func (i Inbox) RunAgain(ctx context.Context, by auth.Principal, id uuid.UUID) error {
	attempt := func(work func(*delivery) error) error {
		return i.DB.InTx(ctx, func(tx *postgres.Tx) error {
			message, err := intakedb.New(tx).LockMessage(ctx, id)
			if postgres.IsNoRows(err) {
				return problem.NotFound("there is no message %s", id)
			}
			if err != nil {
				return err
			}
			tx.Audit(ctx, postgres.Entry{By: by, Action: "message.rerun", Detail: "message " + id.String()})
			if Status(message.Status) == Applied {
				return nil
			}
			return work(i.deliver(tx, message))
		})
	}
	failure := attempt(func(d *delivery) error {
		if err := d.apply(ctx); err != nil {
			return err
		}
		return d.settle(ctx, d.status())
	})
	if failure == nil {
		return nil
	}
	cause := refusal(ctx, failure)
	if cause == nil {
		return failure
	}
	return attempt(func(d *delivery) error {
		d.note("%v", cause)
		return d.settle(ctx, Status(d.message.Status))
	})
}

func (d *delivery) apply(ctx context.Context) error {
	switch Format(d.message.Format) {
	case HL7:
		return d.applyHL7(ctx)
	case FHIR:
		_, err := d.applyFHIR(ctx, d.updated())
		return err
	case File:
		return d.applyFile(ctx)
	}
	return fmt.Errorf("message %s has the unknown format %q", d.message.ID, d.message.Format)
}

// RunDue runs again, oldest first, the held messages whose patient or code has come.
func (i Inbox) RunDue(ctx context.Context) error {
	for {
		due, err := intakedb.New(i.DB).DueMessages(ctx)
		if err != nil {
			return fmt.Errorf("list the messages that are due: %w", err)
		}
		if len(due) == 0 {
			return nil
		}
		// One that fails must not hold up the others.
		var failures []error
		for _, id := range due {
			failures = append(failures, i.RunAgain(ctx, auth.Vigil, id))
		}
		if err := errors.Join(failures...); err != nil {
			return err
		}
	}
}

// DueInterval is how often RunDue should be called.
const DueInterval = 500 * time.Millisecond
