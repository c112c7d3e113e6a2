// Package canary sends a token along the way from a reading to a page, and
// raises the alarm when it is late. It has no row in any clinical table and
// reaches no group's handler, so no view, search index, lake or report shows it.
package canary

import (
	"context"
	"encoding/json"
	"fmt"
	"log/slog"
	"slices"
	"time"

	"go.temporal.io/sdk/client"

	"github.com/vigil-health/vigil/internal/clinical/rules"
	"github.com/vigil-health/vigil/internal/consume"
	"github.com/vigil-health/vigil/internal/events"
	"github.com/vigil-health/vigil/internal/flow"
	"github.com/vigil-health/vigil/internal/ops/canary/canarydb"
	"github.com/vigil-health/vigil/internal/paging/pager"
	"github.com/vigil-health/vigil/internal/platform/postgres"
	"github.com/vigil-health/vigil/internal/platform/rabbitmq"
	"github.com/vigil-health/vigil/internal/platform/tracing"
)

// Header marks the canary's records, and says when it was sent.
const Header = "X-Vigil-Canary"

// passTimeout keeps a page from waiting on the canary: one that cannot pass is dropped, and sent again.
const passTimeout = 3 * time.Second

// The stages that follow the scorers. A consumer group's stage has its name.
const (
	stageNotification = "notification-publisher"
	stageWorker       = "worker"
	stagePager        = "pager"
)

// Canary is the token's way through this installation.
type Canary struct {
	DB       *postgres.DB
	Temporal client.Client
	Queue    *rabbitmq.Client
	// Scorers are the groups that must each see it.
	Scorers  []string
	Interval time.Duration
}

func (c *Canary) stages() []string {
	return append(slices.Clone(c.Scorers), stageNotification, stageWorker, stagePager)
}

// sendIfDue sends a canary unless one has gone within gap. Any number of processes may call it.
func (c *Canary) sendIfDue(ctx context.Context, gap time.Duration) error {
	return c.DB.InTx(ctx, func(tx *postgres.Tx) error {
		due, err := canarydb.New(tx).ClaimCanary(ctx, canarydb.ClaimCanaryParams{Now: tx.Now, DueIfBefore: tx.Now.Add(-gap)})
		if err != nil || due == 0 {
			return err
		}
		send(ctx, tx, events.ObservationRecorded, tx.Now)
		return canarydb.New(tx).AwaitCanary(ctx, canarydb.AwaitCanaryParams{Stages: c.stages(), Now: tx.Now})
	})
}

// sight records that a canary has reached a stage, and reports whether it is the newest to have done so.
func (c *Canary) sight(ctx context.Context, db postgres.Querier, stage string, sentAt time.Time) (bool, error) {
	changed, err := canarydb.New(db).SightCanary(ctx, canarydb.SightCanaryParams{Stage: stage, SentAt: sentAt, NextSentAt: sentAt.Add(c.Interval)})
	return changed > 0, err
}

// passGroup does what the group would do about a sick patient: NEWS2 raises an alert, which starts a workflow.
func (c *Canary) passGroup(ctx context.Context, group string, sentAt time.Time) error {
	var newest bool
	err := c.DB.InTx(ctx, func(tx *postgres.Tx) (err error) {
		newest, err = c.sight(ctx, tx, group, sentAt)
		if err != nil {
			return err
		}
		if newest && group == rules.PrimaryScorer {
			send(ctx, tx, events.AlertGenerated, sentAt)
		}
		return nil
	})
	if err != nil {
		return err
	}
	if !newest || group != stageNotification {
		return nil
	}
	options := client.StartWorkflowOptions{
		ID: flow.CanaryID(sentAt), TaskQueue: flow.PagingQueue, WorkflowExecutionTimeout: 10 * time.Minute,
		StaticSummary: "Shows that the way to a page is open", TypedSearchAttributes: flow.Unlisted(),
	}
	_, err = c.Temporal.ExecuteWorkflow(ctx, options, flow.CanaryWorkflow, sentAt)
	return err
}

// PassWorker puts a canary on the pages' queue.
func (c *Canary) PassWorker(ctx context.Context, sentAt time.Time) error {
	if _, err := c.sight(ctx, c.DB, stageWorker, sentAt); err != nil {
		return fmt.Errorf("record the canary: %w", err)
	}
	return c.Queue.Publish(ctx, pager.Queue, flow.CanaryID(sentAt), pager.CanaryMessage(sentAt))
}

// PassPager is the end of the way.
func (c *Canary) PassPager(ctx context.Context, sentAt time.Time) {
	ctx, cancel := context.WithTimeout(ctx, passTimeout)
	defer cancel()
	if _, err := c.sight(ctx, c.DB, stagePager, sentAt); err != nil {
		slog.Warn("the canary could not pass the pager", "error", err)
	}
}

// Divert takes the canary's records away from a group's handler.
func (c *Canary) Divert(group consume.Group) consume.Group {
	group.Handler = diversion{c, group.Name, group.Handler}
	if group.Buffer != nil {
		group.Buffer = bufferedDiversion{diversion{c, group.Name, group.Buffer}, group.Buffer}
	}
	return group
}

type diversion struct {
	canary  *Canary
	group   string
	handler consume.Handler
}

// Handle lets a canary pass only after the records that came with it.
func (d diversion) Handle(ctx context.Context, batch []*consume.Record) (durable []*consume.Record, err error) {
	var canaries, others []*consume.Record
	var newest time.Time
	for _, record := range batch {
		sentAt, isCanary := sendingTime(record.Message)
		if !isCanary {
			others = append(others, record)
			continue
		}
		canaries = append(canaries, record)
		_, isMarker := record.Headers[markerHeader]
		if !isMarker && sentAt.After(newest) {
			newest = sentAt
		}
	}
	if len(others) > 0 || len(canaries) == 0 {
		durable, err = d.handler.Handle(ctx, others)
		if err != nil {
			return durable, err
		}
	}
	if !newest.IsZero() && slices.Contains(d.canary.stages(), d.group) {
		ctx, cancel := context.WithTimeout(ctx, passTimeout)
		defer cancel()
		if err := d.canary.passGroup(ctx, d.group, newest); err != nil {
			slog.Warn("the canary could not pass", "group", d.group, "error", err)
		}
	}
	return append(canaries, durable...), nil
}

type bufferedDiversion struct {
	diversion
	buffer consume.Buffer
}

func (b bufferedDiversion) Flush(ctx context.Context) ([]*consume.Record, error) {
	return b.buffer.Flush(ctx)
}

func send(ctx context.Context, tx *postgres.Tx, topic events.Topic, sentAt time.Time) {
	tx.Send(messageFor(ctx, topic, sentAt))
}

func messageFor(ctx context.Context, topic events.Topic, sentAt time.Time) events.Message {
	value, _ := json.Marshal(events.NewHeader(topic, events.CanaryEncounter, 0, postgres.Now())) // a header always encodes
	headers := tracing.Headers(ctx)
	headers[Header] = sentAt.Format(time.RFC3339Nano)
	return events.Message{Topic: topic, Key: []byte(events.CanaryEncounter.String()), Value: value, Headers: headers}
}

func sendingTime(message events.Message) (time.Time, bool) {
	stamp, marked := message.Headers[Header]
	if !marked || string(message.Key) != events.CanaryEncounter.String() {
		return time.Time{}, false
	}
	sentAt, err := time.Parse(time.RFC3339Nano, stamp)
	return sentAt, err == nil
}
