package consume

import (
	"context"

	"github.com/google/uuid"

	"github.com/vigil-health/vigil/internal/events"
	"github.com/vigil-health/vigil/internal/platform/kafka"
)

// Place is where a group stands in a partition.
type Place struct {
	TopicID uuid.UUID
	// Next is the offset that the group needs, and End the one that the next new record will have.
	Next, End int64
}

// Slot is a partition of a topic, by its standard name.
type Slot struct {
	Topic     events.Topic
	Partition int32
}

// Places are one group's.
type Places map[Slot]Place

// LossCause is how Kafka came to lose records.
type LossCause string

// The causes. Only the first gives an exact count; the others' come from the last look before the loss.
const (
	Expired   LossCause = "expired"
	Truncated LossCause = "truncated"
	Remade    LossCause = "remade"
)

// Loss is records of one partition that a group will never read.
type Loss struct {
	Topic  events.Topic
	Cause  LossCause
	Events int64
}

// Ledger keeps groups' places outside Kafka, which forgets its commits along with its records.
type Ledger interface {
	Places(ctx context.Context, group string) (Places, error)
	// Move stores new places together with the losses that led to them.
	Move(ctx context.Context, group string, places Places, losses []Loss) error
}

// standing is all that is known of a group and a partition when it is assigned.
type standing struct {
	extent kafka.Extent
	// commit and noted are nil if Kafka, or the ledger, has none.
	commit *kafka.Commit
	noted  *Place
}

// resume says where to read from, and what was lost. The cause is empty if nothing was.
func (s standing) resume() (next int64, cause LossCause, lost int64) {
	start := s.extent.Start
	if s.noted != nil && s.noted.TopicID != s.extent.TopicID {
		// The new topic may have lost its first records too.
		return start, Remade, s.noted.End - s.noted.Next + start
	}
	committed := s.commit != nil && !s.commit.IsForAnother(s.extent.TopicID)
	if !committed && s.noted == nil {
		return start, "", 0 // a new group
	}

	next = start
	var reached, furthest int64
	if s.noted != nil {
		reached = s.noted.Next
		furthest = s.noted.End
	}
	if committed {
		next = max(next, s.commit.Offset)
		reached = max(reached, s.commit.Offset)
		furthest = max(furthest, s.commit.Offset)
	}
	switch {
	case furthest > s.extent.End:
		// Nothing says where the old records stop and new ones begin. Reading any twice does no harm.
		return start, Truncated, furthest - s.extent.End
	case reached < start:
		return start, Expired, start - reached
	default:
		return next, "", 0
	}
}
