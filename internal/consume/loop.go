package consume

import (
	"context"
	"log/slog"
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
	rejoinPause    = 250 * time.Millisecond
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
	kafka kafka.Config
	// scout asks about topics, and outlasts the sessions.
	scout  *kgo.Client
	park   Parker
	ledger Ledger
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
func Run(ctx context.Context, config kafka.Config, group Group, park Parker, ledger Ledger) error {
	if group.Buffer != nil {
		group.Handler = group.Buffer
	}
	scout, err := config.Client()
	if err != nil {
		return err
	}
	defer scout.Close()
	l := &loop{
		Group: group, kafka: config, scout: scout, park: park, ledger: ledger, topics: map[string]events.Topic{}, progress: progress{},
		log: slog.With("group", group.Name), tracer: config.Tracer(group.Name),
	}
	for _, topic := range group.Topics {
		l.topics[config.TopicName(topic)] = topic
	}
	for {
		if err := l.runSession(ctx); err != nil {
			return err
		}
		if !ticker.Sleep(ctx, rejoinPause) {
			return nil
		}
	}
}

// drain handles the queued batches, waiting out any outage, until none is left or ctx ends.
func (l *loop) drain(ctx context.Context, s *session) {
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
			l.commit(uncancelled, s)
			ticker.Sleep(ctx, delays.NextBackOff())
		}
	}
}

// poll holds rebalances off only until its records are queued, where release can find them.
func (l *loop) poll(ctx context.Context, s *session) (truncations []*kgo.ErrDataLoss) {
	waiting, cancel := context.WithTimeout(ctx, idleTick)
	defer cancel()
	fetches := s.PollRecords(waiting, maxBatch)
	defer s.AllowRebalance()
	truncations = l.weighErrors(s, fetches)

	l.mu.Lock()
	defer l.mu.Unlock()
	for _, cut := range truncations {
		l.progress.move(kafka.Partition{Topic: cut.Topic, Number: cut.Partition}, cut.ResetTo)
	}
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
	return truncations
}

// release gives up partitions. With a session they are still this member's, so their progress is committed first.
func (l *loop) release(ctx context.Context, s *session, partitions map[string][]int32) {
	if len(partitions) == 0 {
		return
	}
	l.mu.Lock()
	defer l.mu.Unlock()
	if s != nil {
		l.finishUp(ctx, s)
	}
	gone := l.progress.forget(partitions)
	for i, batch := range l.queue {
		l.queue[i] = without(batch, func(record *Record) bool { return gone[record] })
	}
}

// releaseAll flushes and commits what it can, before the member leaves.
func (l *loop) releaseAll(ctx context.Context, s *session) {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.finishUp(ctx, s)
	l.progress = progress{}
	l.queue = nil
}

func (l *loop) finishUp(ctx context.Context, s *session) {
	if err := l.flush(ctx); err != nil {
		l.log.Warn("could not flush; the records will be read again", "error", err)
	}
	l.commitLocked(ctx, s)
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

func (l *loop) commit(ctx context.Context, s *session) {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.commitLocked(ctx, s)
	l.committedAt = time.Now()
}

func (l *loop) commitLocked(ctx context.Context, s *session) {
	finished := l.progress.finished()
	if len(finished) == 0 {
		return
	}
	ctx, cancel := context.WithTimeout(ctx, commitTimeout)
	defer cancel()
	if err := s.CommitRecords(kgo.PreCommitFnContext(ctx, s.tagCommit), finished...); err != nil {
		l.log.Warn("could not commit offsets; will try again", "error", err)
		return
	}
	l.progress.committed()
}
