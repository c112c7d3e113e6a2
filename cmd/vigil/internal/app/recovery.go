package app

import (
	"context"
	"time"

	"github.com/vigil-health/vigil/internal/cases"
	"github.com/vigil-health/vigil/internal/consume"
	"github.com/vigil-health/vigil/internal/events"
)

// RecoverySettings say how failures are retried, and when the operator is told.
type RecoverySettings struct {
	RetrySchedule []time.Duration `default:"20s,60s,120s" help:"The wait before each automatic retry of a case."`
}

// cases is where failures are parked. Its Open makes a case of work that is no consumed record.
func (a *App) cases() cases.Store {
	return cases.Store{DB: a.pool("parking", 2), Schedule: a.RetrySchedule}
}

// retryCases says how the cases that Open makes for a group are retried, in the worker role. Call it before wireRecovery.
// The retry does the work itself: nil resolves the case, and consume.Unavailable spends no retry.
func (a *App) retryCases(group string, retry func(context.Context, events.Message) error) {
	// With no topics, the group has no consumer.
	a.groups = append(a.groups, consume.Group{Name: group, Handler: consume.Each(retry), Healthy: a.cases().DB.Pool.Ping})
}

func (a *App) wireRecovery() {}
