package consume

import (
	"errors"
	"time"

	"github.com/vigil-health/vigil/internal/platform/postgres"
	"github.com/vigil-health/vigil/internal/problem"
)

var errTimedOut = errors.New("the handler ran out of time")

// down is a failure while the group's dependency was found to be down.
type down struct{ error }

func (d down) Unwrap() error { return d.error }

func isDown(err error) bool {
	_, found := errors.AsType[down](err)
	return found
}

// resemblesOutage reports whether a failure is of a kind that a server gives when it is in trouble.
func resemblesOutage(err error) bool {
	if problem.FaultOf(err).Permanent {
		return false
	}
	return errors.Is(err, errTimedOut) || errors.Is(err, problem.ErrOutage) || postgres.IsOutage(err)
}

// doubt is about failures that resemble an outage, though the probe passes.
// It may be the record's fault, or the server may have a trouble that the probe cannot see.
type doubt struct {
	since           time.Time
	othersSucceeded bool
}

// blames lets a server that takes nothing at all cost one record for each spell of patience, and no more.
func (d *doubt) blames(record *Record, err error) bool {
	const patience, mostTimeouts = 10 * time.Second, 2
	if d.since.IsZero() {
		d.since = time.Now()
	}
	isSpent := record.attempts >= defaultAttempts || errors.Is(err, errTimedOut) && record.attempts >= mostTimeouts
	return isSpent && (d.othersSucceeded || time.Since(d.since) >= patience)
}
