package me

import (
	"context"
	"encoding/json"
	"fmt"
	"slices"
	"time"

	"github.com/google/uuid"

	"github.com/vigil-health/vigil/internal/clinical/escalation"
	"github.com/vigil-health/vigil/internal/paging"
	"github.com/vigil-health/vigil/internal/paging/pager"
	"github.com/vigil-health/vigil/internal/paging/pagingdb"
	"github.com/vigil-health/vigil/internal/paging/rota"
	"github.com/vigil-health/vigil/internal/platform/auth"
	"github.com/vigil-health/vigil/internal/platform/people"
	"github.com/vigil-health/vigil/internal/platform/postgres"
	"github.com/vigil-health/vigil/internal/problem"
	"github.com/vigil-health/vigil/internal/web"
)

// testTakes is within the time that the board waits for any answer. Receipts that come later are read with the settings.
const testTakes = 10 * time.Second

// TestPage is what has so far become of a test on each channel.
type TestPage struct {
	At      time.Time          `json:"at"`
	Results []pager.TestResult `json:"results"`
}

type testRequest struct {
	Channel escalation.Channel `query:"channel" maxLength:"40" doc:"Tests this channel alone, even one that others read. For operators."`
}

func (s Service) sendTest(ctx context.Context, by auth.Principal, in *testRequest) (*web.Reply[TestPage], error) {
	if in.Channel != "" && !by.Is(auth.Operator) {
		return nil, problem.Forbidden("only an operator may name a channel to test, since others may read it")
	}
	if in.Channel != "" && !slices.Contains(s.offered(), in.Channel) {
		return nil, problem.Invalid("channel", "there is no channel %q; the channels are %v", in.Channel, s.offered())
	}
	var to rota.Contact
	var test TestPage
	id := uuid.Must(uuid.NewV7())
	err := s.DB.InTx(ctx, func(tx *postgres.Tx) error {
		person, err := people.Of(ctx, tx, by)
		if err != nil {
			return err
		}
		to = rota.Contact{ID: person.ID, Name: person.Name, Email: person.Email, Phone: person.Phone}
		if len(s.channelsToTest(to, in.Channel)) == 0 {
			return problem.Conflict("", "no channel reaches you; add a phone number or a device first")
		}
		test.At = tx.Now
		return paging.BeginTest(ctx, tx, by, id, to)
	})
	if err != nil {
		return nil, err
	}
	// A phone that starts to ring may drop the request.
	ctx = context.WithoutCancel(ctx)
	sending, cancel := context.WithTimeout(ctx, testTakes)
	defer cancel()
	test.Results = s.Pager.SendTest(sending, to, s.channelsToTest(to, in.Channel)...)
	results, err := json.Marshal(test.Results)
	if err != nil {
		return nil, err
	}
	return web.ReplyWith(test, paging.FinishTest(ctx, s.DB, id, results))
}

// channelsToTest are the one named, or else the person's own.
func (s Service) channelsToTest(to rota.Contact, named escalation.Channel) (names []escalation.Channel) {
	for _, outlet := range s.Pager.Outlets {
		isWanted := outlet.Name == named || named == "" && isOwn(outlet)
		if isWanted && outlet.Reaches(to) {
			names = append(names, outlet.Name)
		}
	}
	return names
}

// isOwn is false of a channel that others read. One that is kept for some wards or roles may be, unless it goes to the person's phone.
func isOwn(outlet pager.Outlet) bool {
	_, dials := outlet.Channel.(dialler)
	_, pushes := outlet.Channel.(pusher)
	isForAll := len(outlet.Wards) == 0 && len(outlet.Roles) == 0
	return !outlet.IsShared() && (isForAll || dials || pushes)
}

// lastTest is nil for someone who has sent none.
func lastTest(ctx context.Context, tx *postgres.Tx, person uuid.UUID) (*TestPage, error) {
	tests, err := pagingdb.New(tx).TestPagesOf(ctx, person)
	if err != nil {
		return nil, fmt.Errorf("read the test pages of person %s: %w", person, err)
	}
	if len(tests) == 0 {
		return nil, nil
	}
	last := &TestPage{At: tests[0].AskedAt}
	if err := json.Unmarshal(tests[0].Results, &last.Results); err != nil {
		return nil, fmt.Errorf("read the results of test page %s: %w", tests[0].ID, err)
	}
	for i, result := range last.Results {
		last.Results[i], err = result.WithReceipt(ctx, tx)
		if err != nil {
			return nil, fmt.Errorf("read the receipts of test page %s: %w", tests[0].ID, err)
		}
	}
	return last, nil
}
