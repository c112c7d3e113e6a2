package consume

import (
	"context"
	"errors"

	"github.com/vigil-health/vigil/internal/problem"
)

// Retry gives parked records to the group's handler once more, outside its loop.
// It returns those that failed again. Those neither failed nor Durable were cut short by the outage.
func (g Group) Retry(ctx context.Context, batch []*Record) (failed Refusals, outage error) {
	failed = Refusals{}
	return failed, g.narrow(ctx, batch, failed)
}

func (g Group) narrow(ctx context.Context, batch []*Record, failed Refusals) (outage error) {
	batch = without(unfinished(batch), func(record *Record) bool { return failed[record] != nil })
	if len(batch) == 0 {
		return nil
	}
	durable, err := g.attempt(ctx, batch)
	g.finish(durable)
	suspected, untried := suspects(batch, err)
	refusals, refused := errors.AsType[Refusals](err)
	switch {
	case err == nil, errors.Is(err, problem.ErrOutage):
		return err
	case refused && refusals.name(batch):
		for _, record := range batch {
			if refusal := refusals[record]; refusal != nil {
				failed[record] = refusal
			}
		}
		return g.narrow(ctx, batch, failed)
	case len(suspected) == 1:
		failed[suspected[0]] = err
		return g.narrow(ctx, untried, failed)
	}
	if outage := g.narrow(ctx, batch[:len(batch)/2], failed); outage != nil {
		return outage
	}
	return g.narrow(ctx, batch[len(batch)/2:], failed)
}

// Durable reports whether the record's effect, or its parking, has been made to last.
func (r *Record) Durable() bool { return r.durable }
