package budget

import (
	"context"
	"sync"
	"time"

	"golang.org/x/sync/semaphore"
)

// Small is the size up to which a request or an answer needs no room, and so never waits behind a large one.
// The limits on places and connections bound those. It is also the step in which a large one is moved.
const Small = 32 << 10

const (
	// mostInTransit bounds the bytes that are arriving, waiting for their turn, or leaving.
	mostInTransit = 128 << 20
	// mostAtWork bounds the bytes being decoded and stored, which take about twelve times their size in memory.
	mostAtWork = 16 << 20
	// largeAtOnce leaves connections to Postgres for small requests.
	largeAtOnce = 6
	// shareAtWork is one sender's part, so that its requests never have every turn, however long they wait for a lock.
	shareAtWork = mostAtWork / largeAtOnce * 4
	// stalledAfter is how long a step may take before its room goes to whoever needs it.
	stalledAfter = 2 * time.Second
)

var (
	noRoom  = newRefusals("bytes")
	stalled = newRefusals("stalled")
)

// Bytes bounds the large requests and answers that a process has in hand.
type Bytes struct {
	atWork *semaphore.Weighted

	mu        sync.Mutex
	inTransit int64
	holds     map[*Hold]struct{}
	senders   bySender[account]
}

// account is one sender's part.
type account struct {
	inTransit int64
	// next lets one request of each sender wait for a turn, so that senders take turns.
	next   *semaphore.Weighted
	atWork *semaphore.Weighted
}

// NewBytes makes the budget of a process.
func NewBytes() *Bytes {
	return &Bytes{atWork: semaphore.NewWeighted(mostAtWork), holds: map[*Hold]struct{}{}}
}

// Hold is the room of one large request or answer. It must be released.
type Hold struct {
	budget  *Bytes
	sender  string
	account *account
	cutOff  func()

	inTransit, atWork int64
	// movedAt is zero once the bytes no longer wait on the network.
	movedAt time.Time
}

// Hold starts with no room. cutOff must see that the memory is freed, and must not block.
func (b *Bytes) Hold(sender string, cutOff func()) *Hold {
	b.mu.Lock()
	defer b.mu.Unlock()
	h := &Hold{budget: b, sender: sender, account: b.senders.get(sender), cutOff: cutOff}
	if h.account.next == nil {
		h.account.next = semaphore.NewWeighted(1)
		h.account.atWork = semaphore.NewWeighted(shareAtWork)
	}
	return h
}

// Grow takes room for bytes that are about to arrive, or returns ErrBusy. A sender may have three times what it leaves free.
func (h *Hold) Grow(size int64) error {
	return h.take(size, func() bool { return h.account.inTransit+size <= 3*h.budget.freeAfter(size) })
}

// Keep takes room for an answer. That is in memory already, so it may overdraw the budget unless its sender holds much of it.
func (h *Hold) Keep(size int64) error {
	return h.take(size, func() bool { return h.budget.freeAfter(size) >= 0 || h.account.inTransit < mostInTransit/4 })
}

func (b *Bytes) freeAfter(size int64) int64 { return mostInTransit - b.inTransit - size }

func (h *Hold) take(size int64, fits func() bool) error {
	b := h.budget
	b.mu.Lock()
	defer b.mu.Unlock()
	h.movedAt = time.Now()
	if !fits() {
		b.cutOffStalled()
	}
	if !fits() {
		noRoom.add(h.sender)
		return ErrBusy
	}
	h.enterTransit(size)
	return nil
}

func (h *Hold) enterTransit(size int64) {
	h.budget.holds[h] = struct{}{}
	h.inTransit += size
	h.account.inTransit += size
	h.budget.inTransit += size
}

func (b *Bytes) cutOffStalled() {
	for h := range b.holds {
		if !h.movedAt.IsZero() && time.Since(h.movedAt) > stalledAfter {
			h.cutOff()
			h.leaveTransit()
			stalled.add(h.sender)
		}
	}
}

func (h *Hold) leaveTransit() {
	delete(h.budget.holds, h)
	h.account.inTransit -= h.inTransit
	h.budget.inTransit -= h.inTransit
	h.inTransit = 0
}

// Moved says that another step has been read or written.
func (h *Hold) Moved() { h.setMovedAt(time.Now()) }

func (h *Hold) setMovedAt(at time.Time) {
	h.budget.mu.Lock()
	defer h.budget.mu.Unlock()
	h.movedAt = at
}

// AwaitTurn waits until a request that has arrived whole may be worked on. It returns ErrBusy if ctx ends first.
func (h *Hold) AwaitTurn(ctx context.Context, size int64) error {
	h.setMovedAt(time.Time{})
	weight := min(max(size, mostAtWork/largeAtOnce), shareAtWork)
	if err := h.acquire(ctx, weight); err != nil {
		noRoom.add(h.sender)
		return ErrBusy
	}
	h.Release()
	h.atWork = weight
	return nil
}

func (h *Hold) acquire(ctx context.Context, weight int64) error {
	if err := h.account.next.Acquire(ctx, 1); err != nil {
		return err
	}
	defer h.account.next.Release(1)
	if err := h.account.atWork.Acquire(ctx, weight); err != nil {
		return err
	}
	if err := h.budget.atWork.Acquire(ctx, weight); err != nil {
		h.account.atWork.Release(weight)
		return err
	}
	return nil
}

// HasTurn may be called on nil.
func (h *Hold) HasTurn() bool { return h != nil && h.atWork > 0 }

// Yield ends the turn of a request that will need another. Its bytes are in memory still, so they keep their room.
func (h *Hold) Yield(size int64) {
	h.Release()
	h.budget.mu.Lock()
	defer h.budget.mu.Unlock()
	h.enterTransit(size)
}

// Release gives back all the room. It may be called again, and on nil.
func (h *Hold) Release() {
	if h == nil {
		return
	}
	h.budget.atWork.Release(h.atWork)
	h.account.atWork.Release(h.atWork)
	h.atWork = 0
	h.budget.mu.Lock()
	defer h.budget.mu.Unlock()
	h.leaveTransit()
}
