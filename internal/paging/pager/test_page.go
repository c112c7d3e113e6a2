package pager

import (
	"context"
	"log/slog"
	"slices"
	"sync"
	"time"

	"github.com/google/uuid"

	"github.com/vigil-health/vigil/internal/clinical"
	"github.com/vigil-health/vigil/internal/clinical/escalation"
	"github.com/vigil-health/vigil/internal/paging/pagingdb"
	"github.com/vigil-health/vigil/internal/paging/rota"
	"github.com/vigil-health/vigil/internal/platform/postgres"
	"github.com/vigil-health/vigil/internal/platform/ticker"
)

// TestResult is what came of a test page on one channel.
type TestResult struct {
	Channel escalation.Channel `json:"channel"`
	State   MessageState       `json:"state" enum:"delivered,accepted,failed" doc:"Accepted means that the service took it, and has sent no receipt yet."`
	Error   string             `json:"error,omitempty"`
}

// Reaching names the channels that can reach someone.
func (p *Pager) Reaching(to rota.Contact) (names []escalation.Channel) {
	for _, outlet := range p.Outlets {
		if outlet.Reaches(to) {
			names = append(names, outlet.Name)
		}
	}
	return names
}

// SendTest makes one attempt on each channel that reaches someone, or on those named. It leaves no page, case or escalation behind.
// A channel that is kept for some wards or roles is tested only by name.
func (p *Pager) SendTest(ctx context.Context, to rota.Contact, only ...escalation.Channel) []TestResult {
	outlets := slices.DeleteFunc(slices.Clone(p.Outlets), func(outlet Outlet) bool {
		isForAll := len(outlet.Wards) == 0 && len(outlet.Roles) == 0
		isWanted := slices.Contains(only, outlet.Name) || len(only) == 0 && isForAll
		return !isWanted || !outlet.Reaches(to)
	})
	page := Page{
		ID: uuid.New(), Kind: escalation.Test, CreatedAt: postgres.Now(), Person: to, Severity: clinical.Warning,
		Summary: "This is a test of paging from Vigil. No patient needs you, and it needs no answer.",
	}
	page.Text = page.text()
	testing, cancel := context.WithTimeout(ctx, testPatience(ctx))
	defer cancel()
	results := make([]TestResult, len(outlets))
	var tests sync.WaitGroup
	for i, outlet := range outlets {
		tests.Go(func() {
			message := newMessage(outlet, to, page)
			results[i] = p.test(testing, outlet, message)
			if !outlet.keepsMessages() {
				return
			}
			tidying, cancel := context.WithTimeout(context.WithoutCancel(ctx), keepTimeout)
			defer cancel()
			if err := pagingdb.New(p.DB).DeleteTestMessage(tidying, message.ID); err != nil {
				slog.Warn("could not delete the record of a test page", "error", err)
			}
		})
	}
	tests.Wait()
	return results
}

// testPatience leaves the caller time to give the results.
func testPatience(ctx context.Context) time.Duration {
	const longest, toReply = 20 * time.Second, 2 * time.Second
	deadline, limited := ctx.Deadline()
	if !limited {
		return longest
	}
	return min(longest, time.Until(deadline)-toReply)
}

func (p *Pager) test(ctx context.Context, outlet Outlet, message Message) TestResult {
	sent := p.transmit(ctx, outlet, message)
	switch {
	case sent.failure != nil:
		return TestResult{Channel: outlet.Name, State: MessageFailed, Error: errorText(sent.failure)}
	case !sent.AwaitsReceipt:
		return TestResult{Channel: outlet.Name, State: MessageDelivered}
	}
	for ticker.Sleep(ctx, receiptPoll) {
		parts, err := pagingdb.New(p.DB).MessageParts(ctx, pagingdb.MessagePartsParams{ID: message.ID, Channel: outlet.Name})
		if err != nil || len(parts) == 0 {
			break
		}
		if state := MessageState(parts[0].State); state == MessageDelivered || state == MessageFailed {
			return TestResult{Channel: outlet.Name, State: state, Error: parts[0].Error}
		}
	}
	return TestResult{Channel: outlet.Name, State: MessageAccepted}
}
