// Package losses finds out, and tells the operator, when Kafka has lost events that a consumer group had not read.
package losses

import (
	"context"
	"fmt"
	"log/slog"
	"slices"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/promauto"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/vigil-health/vigil/internal/consume"
	"github.com/vigil-health/vigil/internal/events"
	"github.com/vigil-health/vigil/internal/ops/losses/lossesdb"
	"github.com/vigil-health/vigil/internal/platform/kafka"
	"github.com/vigil-health/vigil/internal/platform/postgres"
	"github.com/vigil-health/vigil/internal/platform/ticker"
)

const (
	// followInterval bounds how old the ledger is when Kafka loses a topic.
	followInterval = time.Second
	followTimeout  = 5 * time.Second
)

var lostEvents = promauto.NewCounterVec(prometheus.CounterOpts{
	Name: "vigil_events_lost_total", Help: "Events that Kafka lost before a group had read them.",
}, []string{"group", "topic"})

// Ledger is a consume.Ledger in Postgres.
type Ledger struct{ DB *postgres.DB }

// Expect starts a group's counts at 0, since Prometheus sees no rise in a count that begins above it.
func Expect(group consume.Group) {
	for _, topic := range group.Topics {
		lostEvents.WithLabelValues(group.Name, string(topic))
	}
}

// Places are where a group was last seen.
func (l Ledger) Places(ctx context.Context, group string) (consume.Places, error) {
	rows, err := lossesdb.New(l.DB).PlacesOfGroup(ctx, group)
	if err != nil {
		return nil, fmt.Errorf("read the places of %s: %w", group, err)
	}
	places := consume.Places{}
	for _, row := range rows {
		slot := consume.Slot{Topic: events.Topic(row.Topic), Partition: int32(row.Partition)} //nolint:gosec // The column has 32 bits.
		places[slot] = consume.Place{TopicID: row.TopicID, Next: row.NextOffset, End: row.EndOffset}
	}
	return places, nil
}

// Move stores new places, and counts and logs each loss.
func (l Ledger) Move(ctx context.Context, group string, places consume.Places, losses []consume.Loss) error {
	rows := lossesdb.SavePlacesParams{ConsumerGroup: group}
	for slot, place := range places {
		rows.Topics = append(rows.Topics, string(slot.Topic))
		rows.Partitions = append(rows.Partitions, int(slot.Partition))
		rows.TopicIds = append(rows.TopicIds, place.TopicID)
		rows.NextOffsets = append(rows.NextOffsets, place.Next)
		rows.EndOffsets = append(rows.EndOffsets, place.End)
	}
	totals := byTopicAndCause(losses)
	err := l.DB.InTx(ctx, func(tx *postgres.Tx) error {
		queries := lossesdb.New(tx)
		for _, loss := range totals {
			row := lossesdb.InsertLossParams{ConsumerGroup: group, Topic: string(loss.Topic), Cause: string(loss.Cause), Events: loss.Events, FoundAt: tx.Now}
			if err := queries.InsertLoss(ctx, row); err != nil {
				return err
			}
		}
		return queries.SavePlaces(ctx, rows)
	})
	if err != nil {
		return fmt.Errorf("store the places of %s: %w", group, err)
	}
	for _, loss := range totals {
		lostEvents.WithLabelValues(group, string(loss.Topic)).Add(float64(loss.Events))
		slog.Warn("Kafka lost events that a group had not read",
			"group", group, "topic", loss.Topic, "events", loss.Events, "cause", loss.Cause, "remedy", remedyFor(group))
	}
	return nil
}

func byTopicAndCause(losses []consume.Loss) (totals []consume.Loss) {
	for _, loss := range losses {
		like := slices.IndexFunc(totals, func(total consume.Loss) bool { return total.Topic == loss.Topic && total.Cause == loss.Cause })
		if like < 0 {
			totals = append(totals, loss)
		} else {
			totals[like].Events += loss.Events
		}
	}
	return totals
}

// Follow keeps the groups' places in step with Kafka until ctx ends, and takes a last look then.
func (l Ledger) Follow(ctx context.Context, config kafka.Config, client *kgo.Client, groups []consume.Group) {
	ticker.Every(ctx, "note the groups' places", followInterval, func(ctx context.Context) error {
		ctx, cancel := context.WithTimeout(ctx, followTimeout)
		defer cancel()
		return l.advance(ctx, config, client, groups)
	})
	last, cancel := context.WithTimeout(context.WithoutCancel(ctx), followInterval)
	defer cancel()
	if err := l.advance(last, config, client, groups); err != nil {
		slog.Warn("could not note the groups' places", "error", err)
	}
}

func (l Ledger) advance(ctx context.Context, config kafka.Config, client *kgo.Client, groups []consume.Group) error {
	seen, err := consume.Survey(ctx, config, client, groups)
	if err != nil {
		return err
	}
	var rows lossesdb.AdvancePlacesParams
	for _, sighting := range seen {
		rows.Groups = append(rows.Groups, sighting.Group)
		rows.Topics = append(rows.Topics, string(sighting.Topic))
		rows.Partitions = append(rows.Partitions, int(sighting.Partition.Number))
		rows.TopicIds = append(rows.TopicIds, sighting.Extent.TopicID)
		rows.NextOffsets = append(rows.NextOffsets, sighting.Committed)
		rows.EndOffsets = append(rows.EndOffsets, sighting.Extent.End)
	}
	return lossesdb.New(l.DB).AdvancePlaces(ctx, rows)
}
