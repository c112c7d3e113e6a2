// Package recovery parks the records that could not be handled, retries them, and carries out
// what operators decide about them. A parked record is a dead letter, and its case is what an operator works on.
package recovery

import (
	"time"

	"github.com/vigil-health/vigil/internal/platform/postgres"
)

// Status is where a case stands.
type Status string

// The statuses of a case. The first two are open, and the others final.
const (
	Retrying  Status = "retrying"
	Waiting   Status = "waiting"
	Resolved  Status = "resolved"
	Discarded Status = "discarded"
)

// Open stands for both of the open statuses in a Filter.
const Open Status = "open"

// Schedule is the wait before each automatic retry. When it runs out, the case waits for an operator.
type Schedule []time.Duration

// Cases keeps cases in Postgres.
type Cases struct {
	DB       *postgres.DB
	Schedule Schedule
}

// after says where a failure leaves a case that has had so many retries, and when the next is due.
func (s Schedule) after(retries int, permanent bool, now time.Time) (Status, time.Time) {
	if permanent || retries >= len(s) {
		return Waiting, time.Time{}
	}
	return Retrying, now.Add(s[retries])
}
