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
	// MessageID is how a later receipt is found.
	MessageID uuid.UUID `json:"message_id"`
}

// testsKept is how long a receipt for a test can be looked up.
const testsKept = 7 * 24 * time.Hour

// WithReceipt brings a result up to date with a receipt that has come since.
func (r TestResult) WithReceipt(ctx context.Context, db postgres.Querier) (TestResult, error) {
	parts, err := pagingdb.New(db).MessageParts(ctx, pagingdb.MessagePartsParams{ID: r.MessageID, Channel: r.Channel})
	if err != nil || len(parts) == 0 {
		return r, err
	}
	if state := MessageState(parts[0].State); state == MessageDelivered || state == MessageFailed {
		r.State, r.Error = state, parts[0].Error
	}
	return r, nil
}

// SendTest makes one attempt on each of the channels named. It leaves no page, case or escalation behind.
func (p *Pager) SendTest(ctx context.Context, to rota.Contact, names ...escalation.Channel) []TestResult {
	outlets := slices.DeleteFunc(slices.Clone(p.Outlets), func(outlet Outlet) bool { return !slices.Contains(names, outlet.Name) })
	page := Page{
		ID: uuid.New(), Kind: escalation.Test, CreatedAt: postgres.Now(), Person: to, Severity: clinical.Warning,
		Summary: "This is a test of paging from Vigil. No patient needs you, and it needs no answer.",
	}
	page.Text = page.text()
	testing, cancel := context.WithTimeout(ctx, testPatience(ctx))
	defer cancel()
	if err := pagingdb.New(p.DB).DeleteOldTestMessages(testing, page.CreatedAt.Add(-testsKept)); err != nil {
		slog.Warn("could not delete the records of old test pages", "error", err)
	}
	results := make([]TestResult, len(outlets))
	var tests sync.WaitGroup
	for i, outlet := range outlets {
		tests.Go(func() { results[i] = p.test(testing, outlet, newMessage(outlet, to, page)) })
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
	result := TestResult{Channel: outlet.Name, State: MessageAccepted, Error: errorText(sent.failure), MessageID: message.ID}
	switch {
	case sent.failure != nil:
		result.State = MessageFailed
	case !sent.AwaitsReceipt:
		result.State = MessageDelivered
	}
	for result.State == MessageAccepted && ticker.Sleep(ctx, receiptPoll) {
		result, _ = result.WithReceipt(ctx, p.DB) // a failed look leaves it as it was
	}
	return result
}
