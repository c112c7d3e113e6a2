// Package inbox keeps what other systems send, as they sent it, and passes it to
// intake. What cannot be used yet is held, and is run again when it can be.
package inbox

import (
	"context"
	"errors"
	"fmt"
	"log/slog"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/promauto"

	"github.com/vigil-health/vigil/internal/format/terminology"
	"github.com/vigil-health/vigil/internal/intake"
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

	messages *postgres.Group[*arrival, *decodedHL7]
	parcels  *postgres.Group[*Parcel, *parcel]
}

// New makes an inbox that commits small messages together when they come at once.
func New(database *postgres.DB, service intake.Service) Inbox {
	i := Inbox{DB: database, Intake: service}
	i.messages = newGroup(i, (*batch).prepareHL7)
	i.parcels = newGroup(i, (*batch).prepareParcels)
	return i
}

// delivery is one run of one message.
type delivery struct {
	*batch
	message models.InboundMessage
	by      auth.Principal
	// stored says that the message has a row already.
	stored bool
	// again says that the message has been run before, so its codes are counted and its event is done.
	again bool
	// cited says that an amendment or a withdrawal gives the message's id as its reason.
	cited bool

	notes  []string
	awaits []intake.Awaited
	// unmapped has the sender's label for each code that the message waits for.
	unmapped map[terminology.Code]string
	// isAddressed says that a resource was sent to its own address, so that its id names it for every patient.
	isAddressed bool
	// disputes counts the treatments that the message has taken back from other patients.
	disputes int
}

// deliver starts on a message that has just come.
func (b *batch) deliver(message models.InboundMessage) *delivery {
	return &delivery{batch: b, message: message, by: auth.Principal{Name: message.Sender, Role: message.Role}}
}

// resume goes on with a stored message.
func (d *delivery) resume(message models.InboundMessage) {
	d.message = message
	d.by = auth.Principal{Name: message.Sender, Role: message.Role}
	d.stored = true
	d.again = Status(message.Status) != Refused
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

// refusal turns a fault of Vigil's own into one that a sender can be told, so that one message cannot block its feed.
// It returns nil for an outage or a lock, after which the message should simply come again.
func refusal(ctx context.Context, err error) error {
	switch _, known := errors.AsType[*problem.Error](err); {
	case known:
		return err
	case ctx.Err() != nil, postgres.IsOutage(err), postgres.IsLocked(err):
		return nil //nolint:nilerr // An outage is no refusal.
	default:
		slog.Error("a message failed", "error", err)
		return problem.Invalid("", "an internal fault; the message is kept, and an operator can run it again")
	}
}
