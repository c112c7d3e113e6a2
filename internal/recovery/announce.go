package recovery

import (
	"context"
	"strconv"

	"github.com/google/uuid"

	"github.com/vigil-health/vigil/internal/events"
	"github.com/vigil-health/vigil/internal/platform/postgres"
	"github.com/vigil-health/vigil/internal/platform/tracing"
)

// The headers of an announcement.
const (
	HeaderRetryCount   = "X-Retry-Count"
	HeaderRetryMessage = "X-Retry-Exception-Message"
	HeaderMessage      = "X-Exception-Message"
	HeaderService      = "X-Exception-Service"
	HeaderFacility     = "X-Exception-Facility-Id"
	HeaderStatus       = "X-Case-Status"
)

// announcement tells the recovery group, and anyone else who listens, that a case has changed.
type announcement struct {
	id      uuid.UUID
	group   string
	topic   events.Topic
	status  Status
	cause   string
	retries int
	// facility is empty unless the failed message named one in HeaderFacility.
	facility string
}

func (a announcement) send(ctx context.Context, tx *postgres.Tx) {
	if _, companion := a.topic.Origin(); companion != "" {
		return // an announcement that the broker refused has nowhere to be announced
	}
	message := events.Message{Topic: a.topic.Error(), Key: []byte(a.group), Value: []byte(a.id.String()), Headers: tracing.Headers(ctx)}
	if a.status == Retrying {
		message.Topic = a.topic.Retry()
	}
	message.Headers[HeaderRetryCount], message.Headers[HeaderStatus] = strconv.Itoa(a.retries), string(a.status)
	message.Headers[HeaderMessage], message.Headers[HeaderRetryMessage] = a.cause, ""
	if a.status == Retrying || a.retries > 0 {
		message.Headers[HeaderRetryMessage] = a.cause
	}
	message.Headers[HeaderService], message.Headers[HeaderFacility] = a.group, storable(a.facility)
	tx.Send(message)
}
