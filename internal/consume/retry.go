package consume

import (
	"context"
	"maps"
)

// Retry gives parked records to the group's handler once more, outside its loop.
// It returns those that failed again. Those neither failed nor Durable were cut short by the outage.
func (g Group) Retry(ctx context.Context, batch []*Record) (failed Refusals, outage error) {
	failed = Refusals{}
	queue := pending(batch)
	for len(queue) > 0 {
		durable, err := g.attempt(ctx, queue[0])
		g.finish(durable)
		if isDown(err) {
			return failed, err
		}
		var found narrowed
		if err != nil {
			found = narrow(queue[0], err)
		}
		maps.Copy(failed, found.refused)
		if found.culprit != nil {
			failed[found.culprit] = err
		}
		queue = append(pending(found.rest...), queue[1:]...)
	}
	return failed, nil
}
