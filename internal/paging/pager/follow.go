package pager

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"sync"
	"time"

	"github.com/vigil-health/vigil/internal/paging/pagingdb"
	"github.com/vigil-health/vigil/internal/platform/ticker"
)

// Outcome is what has become of a page since it was sent.
type Outcome string

// The outcomes. A page has Ended when its episode has, when it was declined, or when a newer one asks for an answer in its place.
const (
	Answered Outcome = "answered"
	Ended    Outcome = "ended"
)

const (
	followEvery = time.Second
	// followRetry is how long a follow-up that failed is left. followTimeout is shorter, so that two pagers never make the same one at once.
	followRetry, followTimeout = 30 * time.Second, 10 * time.Second
	followUpsAtOnce            = 16
)

// RunFollowUps tells the services that need it when a page is answered or has ended, until ctx ends.
func (p *Pager) RunFollowUps(ctx context.Context) {
	ticker.Every(ctx, "follow pages up", followEvery, p.FollowUp)
}

// FollowUp is one round of RunFollowUps.
func (p *Pager) FollowUp(ctx context.Context) error {
	var faults []error
	for _, outlet := range p.Outlets {
		if follower, follows := outlet.Channel.(Follower); follows {
			faults = append(faults, p.followUpOn(ctx, outlet, follower))
		}
	}
	return errors.Join(faults...)
}

func (p *Pager) followUpOn(ctx context.Context, outlet Outlet, follower Follower) error {
	ctx, cancel := context.WithTimeout(ctx, followTimeout)
	defer cancel()
	queries := pagingdb.New(p.DB)
	due, err := queries.TakeFollowUps(ctx, pagingdb.TakeFollowUpsParams{Channel: outlet.Name, RowLimit: followUpsAtOnce, Seconds: followRetry.Seconds()})
	if err != nil {
		return fmt.Errorf("find the pages to follow up: %w", err)
	}
	faults := make([]error, len(due))
	var telling sync.WaitGroup
	for i, page := range due {
		telling.Go(func() {
			failure := follower.Follow(ctx, page.PageID, Outcome(page.Outcome))
			if failure != nil {
				slog.Warn("could not tell a service what became of a page", "channel", outlet.Name, "page_id", page.PageID, "error", failure)
			}
			if failure == nil || IsRefused(failure) {
				faults[i] = queries.MarkFollowed(ctx, pagingdb.MarkFollowedParams{Ids: page.MessageIds, PageID: page.PageID, Followed: page.Outcome})
			}
		})
	}
	telling.Wait()
	return errors.Join(faults...)
}
