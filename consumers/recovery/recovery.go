// Package recovery is the consumer group that starts and wakes recovery workflows.
package recovery

import (
	"context"
	"errors"
	"fmt"

	"github.com/google/uuid"
	"go.temporal.io/sdk/client"
	"golang.org/x/time/rate"

	"github.com/vigil-health/vigil/internal/consume"
	"github.com/vigil-health/vigil/internal/consume/wake"
	"github.com/vigil-health/vigil/internal/events"
	"github.com/vigil-health/vigil/internal/flow"
	"github.com/vigil-health/vigil/internal/platform/postgres"
	"github.com/vigil-health/vigil/internal/problem"
	"github.com/vigil-health/vigil/internal/recovery"
	"github.com/vigil-health/vigil/internal/recovery/recoverydb"
)

const causeUnknownCase problem.CauseCode = "unknown_case"

// These leave most of what Temporal can do to paging.
const wakesPerSecond, wakesInABurst, wakesAtOnce = 5, 16, 2

// Group reads the announcements beside each of the topics, and tells workflows that their cases have changed.
func Group(database *postgres.DB, workflows client.Client, topics []events.Topic) consume.Group {
	handler := wake.Handler{
		DB: database, Temporal: workflows, AtOnce: wakesAtOnce, Limiter: rate.NewLimiter(wakesPerSecond, wakesInABurst),
		Plan: func(ctx context.Context, batch []*consume.Record) ([]wake.Call, error) {
			return plan(ctx, database, batch)
		},
	}
	group := consume.Group{Name: "recovery", Handler: handler, Healthy: handler.Healthy}
	for _, topic := range topics {
		group.Topics = append(group.Topics, topic.Retry(), topic.Error())
	}
	return group
}

func plan(ctx context.Context, database *postgres.DB, batch []*consume.Record) ([]wake.Call, error) {
	ids := make([]uuid.UUID, len(batch))
	for i, record := range batch {
		ids[i], _ = uuid.ParseBytes(record.Value) // what is no id names no case, and is refused below
	}
	rows, err := recoverydb.New(database).KindsOfCases(ctx, ids)
	if err != nil {
		return nil, fmt.Errorf("read the announced cases: %w", err)
	}
	cases := map[uuid.UUID]recoverydb.KindsOfCasesRow{}
	for _, row := range rows {
		cases[row.ID] = row
	}
	var calls []wake.Call
	refusals := consume.Refusals{}
	for i, record := range batch {
		row, known := cases[ids[i]]
		if !known {
			refusals[record] = problem.Permanent(causeUnknownCase, errors.New("the value is not the id of a case"))
			continue
		}
		kind := flow.CaseKind{Group: row.ConsumerGroup, Topic: row.Topic, CauseCode: row.CauseCode}
		call := wake.Call{Record: record, Process: flow.Recovery(kind), Mode: wake.IfRunning, News: newsOf(row)}
		if row.Open {
			call.Mode = wake.OrStart
		}
		calls = append(calls, call)
	}
	if len(refusals) > 0 {
		return nil, refusals
	}
	return calls, nil
}

// newsOf is the latest that has happened to a case, which may be later than its announcement.
func newsOf(row recoverydb.KindsOfCasesRow) flow.News {
	switch {
	case recovery.Status(row.Status) == recovery.Discarded:
		return flow.RecoveryDiscarded
	case recovery.Status(row.Status) == recovery.Resolved:
		return flow.RecoveryResolved
	case row.RetryFailed:
		return flow.RecoveryRetryFailed
	case row.Decided:
		return flow.RecoveryRetryRequested
	default:
		return flow.RecoveryParked
	}
}
