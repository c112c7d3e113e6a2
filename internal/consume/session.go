package consume

import (
	"cmp"
	"context"
	"errors"
	"maps"
	"slices"
	"sync"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/vigil-health/vigil/internal/platform/kafka"
	"github.com/vigil-health/vigil/internal/platform/ticker"
)

const (
	// topicsInterval is how often a member asks whether its topics are still the same ones.
	topicsInterval = time.Second
	leaveTimeout   = 3 * time.Second
)

// session is one client's time in the group. A client never takes to a topic that was made again, so it gives way to a new one.
type session struct {
	*kgo.Client
	// topicIDs are those of the group's topics that there were when it began.
	topicIDs kafka.TopicIDs
	// end has the loop leave, and join again.
	end context.CancelCauseFunc
}

// tagCommit keeps a late commit from counting for a new topic of the same name.
func (s *session) tagCommit(request *kmsg.OffsetCommitRequest) error {
	for _, topic := range request.Topics {
		tag := kafka.TagFor(s.topicIDs[topic.Topic])
		for i := range topic.Partitions {
			topic.Partitions[i].Metadata = &tag
		}
	}
	return nil
}

// runSession consumes whichever of the group's topics there are, until ctx ends or it must join again.
func (l *loop) runSession(ctx context.Context) error {
	topicIDs, _, err := kafka.Describe(ctx, l.scout, slices.Collect(maps.Keys(l.topics)))
	if err != nil || len(topicIDs) == 0 {
		return nil // whoever keeps the topics says what is wrong
	}
	lasting, end := context.WithCancelCause(ctx)
	defer end(nil)
	s := &session{topicIDs: topicIDs, end: end}

	// Shutdown must not cut short an attempt or a commit.
	uncancelled := context.WithoutCancel(ctx)
	connected, disconnect := context.WithCancel(uncancelled)
	defer disconnect()
	releasing, stopReleasing := context.WithCancel(uncancelled)
	defer stopReleasing()
	if err := l.join(connected, releasing, s); err != nil {
		return err
	}
	var watching sync.WaitGroup
	watching.Go(func() { l.watchTopics(lasting, s) })

	for lasting.Err() == nil {
		truncations := l.poll(lasting, s)
		l.noteTruncations(ctx, s, truncations)
		// What is in hand may now be nowhere else, so only shutdown stops this.
		l.drain(ctx, s)
		if time.Since(l.committedAt) >= commitGap {
			l.commit(uncancelled, s)
		}
	}
	watching.Wait()
	if ctx.Err() == nil {
		l.log.Warn("joining the group again", "why", context.Cause(lasting))
	}

	l.releaseAll(uncancelled, s)
	stopReleasing()
	l.leave(uncancelled, s)
	// Otherwise Close would wait for a join that a silent broker never answers.
	disconnect()
	s.Close()
	return nil
}

func (l *loop) join(connected, releasing context.Context, s *session) (err error) {
	minFetchBytes := int32(1)
	if l.Linger > 0 {
		minFetchBytes = maxFetchBytes / 2
	}
	resuming := &resumption{loop: l, session: s}
	s.Client, err = l.kafka.Client(
		l.kafka.Telemetry(l.Name, l.tracer),
		kgo.WithContext(connected),
		kgo.ConsumerGroup(l.kafka.GroupName(l.Name)),
		kgo.ConsumeStartOffset(kgo.NewOffset().AtStart()),
		// The client would pass over lost records in silence.
		kgo.ConsumeResetOffset(kgo.NoResetOffset()),
		kgo.OnOffsetsFetched(resuming.takeCommits),
		kgo.AdjustFetchOffsetsFn(resuming.adjust),
		kgo.DisableAutoCommit(),
		kgo.BlockRebalanceOnPoll(),
		kgo.SessionTimeout(sessionTimeout),
		kgo.HeartbeatInterval(time.Second),
		kgo.FetchMaxBytes(maxFetchBytes),
		kgo.FetchMaxPartitionBytes(maxFetchBytes/4),
		kgo.FetchMinBytes(minFetchBytes),
		kgo.FetchMaxWait(cmp.Or(l.Linger, time.Second)),
		kgo.OnPartitionsRevoked(func(_ context.Context, _ *kgo.Client, revoked map[string][]int32) {
			l.release(releasing, s, revoked)
		}),
		kgo.OnPartitionsLost(func(_ context.Context, _ *kgo.Client, lost map[string][]int32) {
			l.release(releasing, nil, lost)
		}),
	)
	if err != nil {
		return err
	}
	// Only now may the callbacks run, since they use the session's client.
	s.AddConsumeTopics(slices.Collect(maps.Keys(s.topicIDs))...)
	return nil
}

func (l *loop) leave(ctx context.Context, s *session) {
	ctx, cancel := context.WithTimeout(ctx, leaveTimeout)
	defer cancel()
	if err := s.LeaveGroupContext(ctx); err != nil {
		l.log.Warn("could not leave the group cleanly", "error", err)
	}
}

// watchTopics ends the session when a topic has come, gone or been made again. It also does when Kafka
// is back from a silence, in which the client may have sent a request that it would wait a minute for.
func (l *loop) watchTopics(ctx context.Context, s *session) {
	const longSilence = 2
	names := slices.Collect(maps.Keys(l.topics))
	unanswered := 0
	for ticker.Sleep(ctx, topicsInterval) {
		topicIDs, _, err := kafka.Describe(ctx, l.scout, names)
		switch {
		case err != nil:
			unanswered++
		case !maps.Equal(topicIDs, s.topicIDs):
			s.end(errors.New("a topic has come, gone or been made again"))
		case unanswered >= longSilence:
			s.end(errors.New("the broker is back"))
		default:
			unanswered = 0
		}
	}
}
