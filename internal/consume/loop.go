package consume

import (
	"cmp"
	"context"
	"errors"
	"log/slog"
	"maps"
	"slices"
	"sync"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/plugin/kotel"

	"github.com/vigil-health/vigil/internal/events"
	"github.com/vigil-health/vigil/internal/platform/kafka"
	"github.com/vigil-health/vigil/internal/platform/retry"
	"github.com/vigil-health/vigil/internal/platform/ticker"
)

const (
	maxBatch = 500
	idleTick = commitGap
	// A dead member's partitions move within sessionTimeout, and a page may be waiting on them.
	sessionTimeout = 6 * time.Second
	commitTimeout  = 5 * time.Second
	// commitGap bounds how often offsets are committed. A crash only repeats what was done in it.
	commitGap = 500 * time.Millisecond
	// maxFetchBytes keeps a backlog on the broker, not in memory. It is counted before decompression.
	maxFetchBytes = 512 << 10
)

// Parker stores failures as cases, all of them or none.
type Parker func(ctx context.Context, group string, failures []Failure) error

type loop struct {
	Group
	park   Parker
	topics map[string]events.Topic
	log    *slog.Logger
	// tracer is nil when tracing is off.
	tracer *kotel.Tracer

	// mu is held for one attempt at a time, so a rebalance waits for that and never for an outage.
	mu sync.Mutex
	// queue holds the batches that are polled and not yet handled, in order.
	queue    [][]*Record
	progress progress
	doubt    doubt
	// committedAt belongs to the polling goroutine.
	committedAt time.Time
}

// Run consumes until ctx ends, then finishes the attempt in hand, commits, and leaves the group.
func Run(ctx context.Context, config kafka.Config, group Group, park Parker) error {
	if group.Buffer != nil {
		group.Handler = group.Buffer
	}
	l := &loop{
		Group: group, park: park, topics: map[string]events.Topic{}, progress: progress{},
		log: slog.With("group", group.Name), tracer: config.Tracer(group.Name),
	}
	for _, topic := range group.Topics {
		l.topics[config.TopicName(topic)] = topic
	}
	// Shutdown must not cut short an attempt or a commit.
	uncancelled := context.WithoutCancel(ctx)
	client, err := l.join(uncancelled, config)
	if err != nil {
		return err
	}
	defer l.leave(uncancelled, client)

	for ctx.Err() == nil {
		l.poll(ctx, client)
		l.drain(ctx, client)
		if time.Since(l.committedAt) >= commitGap {
			l.commit(uncancelled, client)
		}
	}
	return nil
}

func (l *loop) join(ctx context.Context, config kafka.Config) (*kgo.Client, error) {
	minFetchBytes := int32(1)
	if l.Linger > 0 {
		minFetchBytes = maxFetchBytes / 2
	}
	return config.Client(
		config.Telemetry(l.Name, l.tracer),
		kgo.ConsumerGroup(config.GroupName(l.Name)),
		kgo.ConsumeTopics(slices.Collect(maps.Keys(l.topics))...),
		kgo.ConsumeResetOffset(kgo.NewOffset().AtStart()),
		kgo.DisableAutoCommit(),
		kgo.BlockRebalanceOnPoll(),
		kgo.SessionTimeout(sessionTimeout),
		kgo.HeartbeatInterval(time.Second),
		kgo.FetchMaxBytes(maxFetchBytes),
		kgo.FetchMaxPartitionBytes(maxFetchBytes/4),
		kgo.FetchMinBytes(minFetchBytes),
		kgo.FetchMaxWait(cmp.Or(l.Linger, time.Second)),
		kgo.OnPartitionsRevoked(func(_ context.Context, client *kgo.Client, revoked map[string][]int32) {
			l.release(ctx, client, revoked)
		}),
		kgo.OnPartitionsLost(func(_ context.Context, _ *kgo.Client, lost map[string][]int32) {
			l.release(ctx, nil, lost)
		}),
	)
}

// leave revokes every partition, which flushes and commits. It must not wait long for a dead broker.
func (l *loop) leave(ctx context.Context, client *kgo.Client) {
	ctx, cancel := context.WithTimeout(ctx, 2*commitTimeout)
	defer cancel()
	if err := client.LeaveGroupContext(ctx); err != nil {
		l.log.Warn("could not leave the group cleanly", "error", err)
	}
	client.Close()
}

// drain handles the queued batches, waiting out any outage, until none is left or ctx ends.
func (l *loop) drain(ctx context.Context, client *kgo.Client) {
	uncancelled := context.WithoutCancel(ctx)
	delays := retry.NewBackoff()
	for ctx.Err() == nil {
		idle, outage := l.step(uncancelled)
		switch {
		case idle:
			return
		case outage == nil:
			delays.Reset()
		default:
			l.log.Warn("waiting for a dependency", "error", outage)
			l.commit(uncancelled, client)
			ticker.Sleep(ctx, delays.NextBackOff())
		}
	}
}

// poll holds rebalances off only until its records are queued, where release can find them.
func (l *loop) poll(ctx context.Context, client *kgo.Client) {
	waiting, cancel := context.WithTimeout(ctx, idleTick)
	defer cancel()
	fetches := client.PollRecords(waiting, maxBatch)
	defer client.AllowRebalance()
	fetches.EachError(func(topic string, partition int32, err error) {
		if !errors.Is(err, context.DeadlineExceeded) && !errors.Is(err, context.Canceled) {
			l.log.Warn("fetch failed", "topic", topic, "partition", partition, "error", err)
		}
	})

	l.mu.Lock()
	defer l.mu.Unlock()
	var batch []*Record
	for fetched := range fetches.RecordsAll() {
		record := &Record{
			Message:   events.Message{Topic: l.topics[fetched.Topic], Key: fetched.Key, Value: fetched.Value, Headers: events.Headers{}},
			Partition: fetched.Partition, Offset: fetched.Offset, Time: fetched.Timestamp, leaderEpoch: fetched.LeaderEpoch,
		}
		for _, header := range fetched.Headers {
			record.Headers[header.Key] = string(header.Value)
		}
		if l.tracer != nil {
			_, record.span = l.tracer.WithProcessSpan(fetched)
		}
		l.progress.track(fetched.Topic, record)
		batch = append(batch, record)
	}
	if len(batch) > 0 || l.Buffer != nil {
		l.queue = append(l.queue, batch)
	}
}

// release gives up partitions. With a client they are still this member's, so their progress is committed first.
func (l *loop) release(ctx context.Context, client *kgo.Client, partitions map[string][]int32) {
	if len(partitions) == 0 {
		return
	}
	l.mu.Lock()
	defer l.mu.Unlock()
	if client != nil {
		if err := l.flush(ctx); err != nil {
			l.log.Warn("could not flush; the records will be read again", "error", err)
		}
		l.commitLocked(ctx, client)
	}
	gone := l.progress.forget(partitions)
	for i, batch := range l.queue {
		l.queue[i] = without(batch, func(record *Record) bool { return gone[record] })
	}
}

func (l *loop) flush(ctx context.Context) error {
	if l.Buffer == nil {
		return nil
	}
	ctx, cancel := context.WithTimeout(ctx, commitTimeout)
	defer cancel()
	durable, err := l.Buffer.Flush(ctx)
	l.finish(durable)
	return err
}

func (l *loop) commit(ctx context.Context, client *kgo.Client) {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.commitLocked(ctx, client)
	l.committedAt = time.Now()
}

func (l *loop) commitLocked(ctx context.Context, client *kgo.Client) {
	finished := l.progress.finished()
	if len(finished) == 0 {
		return
	}
	ctx, cancel := context.WithTimeout(ctx, commitTimeout)
	defer cancel()
	if err := client.CommitRecords(ctx, finished...); err != nil {
		l.log.Warn("could not commit offsets; will try again", "error", err)
		return
	}
	l.progress.committed(finished)
}
