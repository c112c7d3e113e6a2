package pager

import (
	"cmp"
	"context"
	"slices"
	"sync"
	"time"

	"github.com/google/uuid"

	"github.com/vigil-health/vigil/internal/clinical/escalation"
	"github.com/vigil-health/vigil/internal/paging/rota"
	"github.com/vigil-health/vigil/internal/policy"
)

const (
	// stormWindow is how long a page counts towards a storm.
	stormWindow = time.Minute
	// shortestHold lets pages that have run out of time gather all the same.
	shortestHold = time.Second
)

// storms bundles the pages of someone who is getting many. It needs no memory beyond the process's:
// a page that is held is still pending and leased, so another pager sends it if this one dies.
type storms struct {
	mu      sync.Mutex
	inboxes map[inboxKey]*inbox
}

type inboxKey struct {
	channel escalation.Channel
	to      rota.Contact
}

// inbox is one person's, on one channel.
type inbox struct {
	// recent gives the rank of each page that has lately been sent, or is on its way.
	recent  map[uuid.UUID]int
	waiting *bundle
}

type bundle struct {
	due   time.Time
	timer *time.Timer
	held  []*heldPage
}

type heldPage struct {
	leg leg
	out *outgoing
	// done gets one value.
	done chan heldOutcome
}

type heldOutcome struct {
	sending
	needed bool
}

// rank puts a correction below any alarm.
func rank(page Page) int {
	if page.Kind != escalation.Alarm {
		return -1
	}
	return page.Severity.Rank()
}

// send gives the page to the outlet, at once or in a bundle. It is not needed if it was answered, or passed on, while it was held.
func (l leg) send(ctx, working context.Context, out *outgoing) (sent sending, needed bool) {
	storms := &l.pager.storms
	key := inboxKey{l.outlet.Name, out.to}
	held := &heldPage{leg: l, out: out, done: make(chan heldOutcome, 1)}
	waiting := storms.hold(key, held, l.pager.Paging.Policy.Current().Paging, out.giveUpAt)
	if waiting == nil {
		l.startClock(time.Now())
		sent = l.pager.transmit(working, l.outlet, newMessage(l.outlet, out.to, out.Page))
		if sent.failure != nil {
			storms.forget(key, out.ID)
		}
		return sent, true
	}
	stopWatching := context.AfterFunc(ctx, func() { storms.hurry(waiting) })
	defer stopWatching()
	select {
	case outcome := <-held.done:
		return outcome.sending, outcome.needed
	case <-working.Done():
		return sending{failure: working.Err()}, false
	}
}

// hold returns nil for a page that is to go now.
func (s *storms) hold(key inboxKey, held *heldPage, settings policy.Paging, giveUpAt time.Time) *bundle {
	longest := min(settings.StormHold, settings.GiveUpAfter/2)
	if held.leg.outlet.MostPages < 2 || longest == 0 {
		return nil
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	box := s.inbox(key)
	if len(box.recent) < settings.StormAfter || box.isWorse(held.out.Page) {
		s.note(key, held.out.Page)
		return nil
	}
	wait := min(longest, max(shortestHold, time.Until(giveUpAt)))
	if box.waiting == nil {
		waiting := &bundle{due: time.Now().Add(wait)}
		waiting.timer = time.AfterFunc(wait, func() { s.release(key, waiting) })
		box.waiting = waiting
	}
	box.waiting.bringForward(wait)
	box.waiting.held = append(box.waiting.held, held)
	return box.waiting
}

// isWorse is true of a patient who has got worse, and of a page more severe than any that the person has lately had.
func (b *inbox) isWorse(page Page) bool {
	if page.gotWorse {
		return true
	}
	for _, earlier := range b.recent {
		if earlier >= rank(page) {
			return false
		}
	}
	return true
}

// bringForward needs the lock.
func (b *bundle) bringForward(wait time.Duration) {
	due := time.Now().Add(wait)
	if due.Before(b.due) && b.timer.Stop() {
		b.due = due
		b.timer.Reset(wait)
	}
}

// hurry sends a bundle now, because its pager is stopping.
func (s *storms) hurry(waiting *bundle) {
	s.mu.Lock()
	defer s.mu.Unlock()
	waiting.bringForward(0)
}

// inbox needs the lock.
func (s *storms) inbox(key inboxKey) *inbox {
	if s.inboxes == nil {
		s.inboxes = map[inboxKey]*inbox{}
	}
	if s.inboxes[key] == nil {
		s.inboxes[key] = &inbox{recent: map[uuid.UUID]int{}}
	}
	return s.inboxes[key]
}

// note needs the lock.
func (s *storms) note(key inboxKey, page Page) {
	id := page.ID
	s.inbox(key).recent[id] = rank(page)
	time.AfterFunc(stormWindow, func() { s.forget(key, id) })
}

func (s *storms) forget(key inboxKey, page uuid.UUID) {
	s.mu.Lock()
	defer s.mu.Unlock()
	box := s.inbox(key)
	delete(box.recent, page)
	if len(box.recent) == 0 && box.waiting == nil {
		delete(s.inboxes, key)
	}
}

// release sends a bundle's pages as they now read, worst first.
func (s *storms) release(key inboxKey, waiting *bundle) {
	s.mu.Lock()
	s.inbox(key).waiting = nil
	for _, held := range waiting.held {
		s.note(key, held.out.Page)
	}
	s.mu.Unlock()

	needed := refreshAll(waiting.held)
	slices.SortStableFunc(needed, func(a, b *heldPage) int {
		return cmp.Or(rank(b.out.Page)-rank(a.out.Page), a.out.CreatedAt.Compare(b.out.CreatedAt))
	})
	for together := range slices.Chunk(needed, waiting.held[0].leg.outlet.MostPages) {
		go s.sendTogether(key, together)
	}
}

// refreshAll gives the pages that are still to go, and dismisses the others.
func refreshAll(all []*heldPage) []*heldPage {
	needed := make([]*heldPage, len(all))
	var refreshing sync.WaitGroup
	for i, held := range all {
		refreshing.Go(func() {
			out, err := held.leg.refresh(context.Background(), held.out)
			switch {
			case err != nil:
				held.done <- heldOutcome{sending: sending{failure: err}}
			case out == nil || !out.has(held.leg.outlet.Name):
				held.done <- heldOutcome{}
			default:
				held.out = out
				needed[i] = held
			}
		})
	}
	refreshing.Wait()
	return slices.DeleteFunc(needed, func(held *heldPage) bool { return held == nil })
}

func (s *storms) sendTogether(key inboxKey, together []*heldPage) {
	var pages []Page
	for _, held := range together {
		pages = append(pages, held.out.Page)
		held.leg.startClock(time.Now())
	}
	first := together[0].leg
	sent := first.pager.transmit(context.Background(), first.outlet, newMessage(first.outlet, key.to, pages...))
	for _, held := range together {
		if sent.failure != nil {
			s.forget(key, held.out.ID)
		}
		held.done <- heldOutcome{sending: sent, needed: true}
	}
}
