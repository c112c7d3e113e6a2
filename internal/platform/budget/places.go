package budget

import (
	"sync/atomic"
	"time"

	"github.com/vigil-health/vigil/internal/problem"
)

var noPlace = newRefusals("requests")

// ErrBusy refuses a request for which there is no room.
var ErrBusy = problem.Busy(time.Second, "Vigil is at capacity, or this sender has its share of it, and stored nothing of this request; send it again")

// Places bounds the requests in hand.
type Places struct {
	// Limit is 0 for none.
	Limit int64

	taken atomic.Int64
	held  bySender[atomic.Int64]
}

// Take gives a place, to be given back with Leave, or ErrBusy.
func (p *Places) Take(sender string) error {
	held := p.held.get(sender).Add(1) - 1
	free := p.Limit - (p.taken.Add(1) - 1)
	if p.Limit <= 0 || p.hasRoom(held, free) {
		return nil
	}
	p.Leave(sender)
	noPlace.add(sender)
	return ErrBusy
}

// hasRoom stops a sender at seven times what is still free, so that those who flood come to equal shares.
// The last sixteenth is for those who have nothing in hand.
func (p *Places) hasRoom(held, free int64) bool {
	if held == 0 {
		return free > 0
	}
	return held < 7*(free-p.Limit/16)
}

// Leave gives a place back.
func (p *Places) Leave(sender string) {
	p.held.get(sender).Add(-1)
	p.taken.Add(-1)
}
