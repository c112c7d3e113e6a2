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
	topic := a.topic.Error()
	if a.status == Retrying {
		topic = a.topic.Retry()
	}
	headers := tracing.Headers(ctx)
	headers[HeaderStatus] = string(a.status)
	headers[HeaderService] = a.group
	headers[HeaderFacility] = storable(a.facility)
	headers[HeaderMessage] = a.cause
	headers[HeaderRetryCount] = strconv.Itoa(a.retries)
	headers[HeaderRetryMessage] = ""
	if a.status == Retrying || a.retries > 0 {
		headers[HeaderRetryMessage] = a.cause
	}
	tx.Send(events.Message{Topic: topic, Key: []byte(a.group), Value: []byte(a.id.String()), Headers: headers})
}
