package consume

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/vigil-health/vigil/internal/platform/kafka"
	"github.com/vigil-health/vigil/internal/platform/retry"
)

// offsets are where the client is to start, by topic and partition.
type offsets = map[string]map[int32]kgo.Offset

// resumption checks each newly assigned partition's commit against what the partition now holds.
type resumption struct {
	*loop
	session *session
	// commits are those of the assignment in hand.
	commits map[kafka.Partition]*kafka.Commit
}

func (r *resumption) takeCommits(_ context.Context, _ *kgo.Client, response *kmsg.OffsetFetchResponse) error {
	// Newer brokers give a topic's id in place of its name.
	names := map[[16]byte]string{}
	for name, id := range r.session.topicIDs {
		names[id] = name
	}
	r.commits = map[kafka.Partition]*kafka.Commit{}
	for _, topic := range response.Groups[0].Topics {
		name := topic.Topic
		if name == "" {
			name = names[topic.TopicID]
		}
		for _, partition := range topic.Partitions {
			if partition.ErrorCode != 0 || partition.Offset < 0 {
				continue
			}
			commit := &kafka.Commit{Offset: partition.Offset}
			if partition.Metadata != nil {
				commit.Tag = *partition.Metadata
			}
			r.commits[kafka.Partition{Topic: name, Number: partition.Partition}] = commit
		}
	}
	return nil
}

func (r *resumption) adjust(ctx context.Context, assigned offsets) (offsets, error) {
	var moves map[kafka.Partition]int64
	settled := retry.Forever(ctx, "find the place of "+r.Name, func(ctx context.Context) (err error) {
		moves, err = r.settle(ctx, assigned)
		return err
	})
	if !settled {
		return nil, ctx.Err()
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	for partition, next := range moves {
		assigned[partition.Topic][partition.Number] = kgo.NewOffset().At(next)
		r.progress.move(partition, next)
	}
	return assigned, nil
}

// settle writes the places and any losses in the ledger. It returns the places that differ from their commits.
func (r *resumption) settle(ctx context.Context, assigned offsets) (moves map[kafka.Partition]int64, err error) {
	ctx, cancel := context.WithTimeout(ctx, attemptTimeout)
	defer cancel()
	// The ledger is read first, or an end that was noted later would look like a truncation.
	noted, err := r.ledger.Places(ctx, r.Name)
	if err != nil {
		return nil, err
	}
	extents, err := kafka.Extents(ctx, r.scout, slices.Collect(maps.Keys(assigned)))
	if err != nil {
		return nil, err
	}
	places := Places{}
	moves = map[kafka.Partition]int64{}
	var losses []Loss
	for topic, numbers := range assigned {
		for number := range numbers {
			partition := kafka.Partition{Topic: topic, Number: number}
			commit := r.commits[partition]
			extent, answered := extents[partition]
			if !answered {
				// It has no leader, and must not hold up the rest. If its place proves to be gone, the group joins again.
				if commit != nil && commit.IsForAnother(r.session.topicIDs[topic]) {
					moves[partition] = 0
				}
				continue
			}
			if extent.TopicID != r.session.topicIDs[topic] {
				return nil, fmt.Errorf("%s has been made again", topic)
			}
			known := standing{extent: extent, commit: commit}
			slot := Slot{Topic: r.topics[topic], Partition: number}
			if place, isNoted := noted[slot]; isNoted {
				known.noted = &place
			}
			next, cause, lost := known.resume()
			places[slot] = Place{TopicID: extent.TopicID, Next: next, End: extent.End}
			if cause != "" {
				losses = append(losses, Loss{Topic: slot.Topic, Cause: cause, Events: lost})
			}
			commitIsWrong := commit != nil && commit.Offset != next
			if cause != "" || commitIsWrong {
				moves[partition] = next
			}
		}
	}
	return moves, r.ledger.Move(ctx, r.Name, places, losses)
}

// noteTruncations records those that the client found, and stepped back from, while it was reading.
func (l *loop) noteTruncations(ctx context.Context, s *session, truncations []*kgo.ErrDataLoss) {
	for _, cut := range truncations {
		places := Places{{Topic: l.topics[cut.Topic], Partition: cut.Partition}: {TopicID: s.topicIDs[cut.Topic], Next: cut.ResetTo, End: cut.ResetTo}}
		losses := []Loss{{Topic: l.topics[cut.Topic], Cause: Truncated, Events: cut.ConsumedTo - cut.ResetTo}}
		retry.Forever(ctx, "note a truncation", func(ctx context.Context) error {
			ctx, cancel := context.WithTimeout(ctx, attemptTimeout)
			defer cancel()
			return l.ledger.Move(ctx, l.Name, places, losses)
		})
	}
}

// weighErrors acts on those of a poll, and returns the truncations among them.
func (l *loop) weighErrors(s *session, fetches kgo.Fetches) (truncations []*kgo.ErrDataLoss) {
	fetches.EachError(func(topic string, partition int32, err error) {
		cut, isTruncation := errors.AsType[*kgo.ErrDataLoss](err)
		switch {
		case errors.Is(err, context.DeadlineExceeded), errors.Is(err, context.Canceled):
		case isTruncation:
			truncations = append(truncations, cut)
		case errors.Is(err, kerr.OffsetOutOfRange):
			s.end(fmt.Errorf("its place in partition %d of %s is gone", partition, topic))
		case errors.Is(err, kerr.GroupAuthorizationFailed):
			l.kafka.Troubles.Note(l.kafka.GroupName(l.Name), kafka.Refused("read as the group", err))
		case kafka.IsDenied(err):
			l.kafka.Troubles.Note(topic, kafka.Refused("read", err))
		default:
			l.log.Warn("fetch failed", "topic", topic, "partition", partition, "error", err)
		}
	})
	return truncations
}
