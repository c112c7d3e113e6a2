// Package budget divides what a process has among its senders: places for requests, memory for their bytes, and connections.
// A sender alone may have most of each, and never all.
package budget

import (
	"log/slog"
	"sync"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/promauto"
	"golang.org/x/time/rate"
)

var overBudget = promauto.NewCounterVec(prometheus.CounterOpts{
	Name: "vigil_over_budget_total", Help: "Requests refused, and connections closed, to leave room for other senders.",
}, []string{"budget"})

// refusals counts each one, and logs few enough that a flood cannot fill the log.
type refusals struct {
	budget string
	logged rate.Sometimes
}

func newRefusals(budget string) *refusals {
	overBudget.WithLabelValues(budget) // it shows as 0 until the first
	return &refusals{budget: budget, logged: rate.Sometimes{Interval: 10 * time.Second}}
}

func (r *refusals) add(sender string) {
	overBudget.WithLabelValues(r.budget).Inc()
	r.logged.Do(func() {
		slog.Warn("a sender was turned away to leave room for others", "budget", r.budget, "sender", sender)
	})
}

// bySender has a value for each sender that has ever been let in, and takes no lock to find one.
type bySender[Value any] struct{ values sync.Map }

func (b *bySender[Value]) get(sender string) *Value {
	value, known := b.values.Load(sender)
	if !known {
		value, _ = b.values.LoadOrStore(sender, new(Value))
	}
	return value.(*Value)
}
