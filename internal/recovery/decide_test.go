package recovery_test

import (
	"context"
	"errors"
	"fmt"
	"sync"
	"testing"
	"time"

	"github.com/google/uuid"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/vigil-health/vigil/internal/consume"
	"github.com/vigil-health/vigil/internal/events"
	"github.com/vigil-health/vigil/internal/flow"
	"github.com/vigil-health/vigil/internal/platform/auth"
	"github.com/vigil-health/vigil/internal/problem"
	"github.com/vigil-health/vigil/internal/recovery"
	"github.com/vigil-health/vigil/internal/testkit/testenv"
)

func TestMain(m *testing.M) { testenv.Main(m) }

var (
	ana     = auth.Principal{Name: "ana", Role: auth.Operator}
	retry   = recovery.Decision{Verdict: recovery.Retry, By: ana, Reason: "mended"}
	discard = recovery.Decision{Verdict: recovery.Discard, By: ana, Reason: "a test feed"}
	alone   = recovery.Scope{OnlyThisGroup: true}
)

type desk struct {
	*testing.T
	recovery.Cases
}

func newDesk(t *testing.T) desk {
	t.Parallel()
	return desk{t, recovery.Cases{DB: testenv.Database(t), Schedule: recovery.Schedule{time.Nanosecond}}}
}

func record(offset int64) *consume.Record {
	message := events.Message{Topic: events.GCSScored, Key: []byte("key"), Value: []byte("original")}
	return &consume.Record{Message: message, Offset: offset, Time: time.UnixMilli(1_700_000_000_000)}
}

func (d desk) parkFor(code problem.CauseCode, group string, offset int64) {
	fault := &problem.Fault{Code: code, Permanent: code != problem.CauseFailed, Err: errors.New("it failed")}
	assert.NoError(d, d.Park(d.Context(), group, []consume.Failure{{Record: record(offset), Fault: fault}}))
}

func (d desk) park(offset int64, groups ...string) {
	for _, group := range groups {
		d.parkFor(problem.CauseMalformed, group, offset)
	}
}

func (d desk) caseOf(group string, offset int64) recovery.Case {
	listed, err := d.List(d.Context(), recovery.Filter{Group: group}, 0, 1000)
	require.NoError(d, err)
	for _, c := range listed {
		if c.Offset == offset {
			return c
		}
	}
	require.FailNow(d, "no such case")
	return recovery.Case{}
}

func (d desk) decide(group string, offset int64, decision recovery.Decision) error {
	_, err := d.Decide(d.Context(), d.caseOf(group, offset).ID, decision)
	return err
}

func (d desk) correct(group, value string, scope recovery.Scope) (recovery.EditedRecord, error) {
	return d.Edit(d.Context(), ana, d.caseOf(group, 1).ID, recovery.RecordEdit{Value: &value, Reason: "mended", Scope: scope})
}

// given retries a group's due cases, and gives the values that it was handed.
func (d desk) given(group string, outcome error) (values []string) {
	handler := consume.Each(func(_ context.Context, message events.Message) error {
		values = append(values, string(message.Value))
		return outcome
	})
	kind := flow.CaseKind{Group: group, Topic: events.GCSScored, CauseCode: string(d.caseOf(group, 1).CauseCode)}
	_, err := d.RetryDue(d.Context(), kind, consume.Group{Name: group, Handler: handler, Healthy: d.DB.Ping}, 10)
	require.NoError(d, err)
	return values
}

func (d desk) count(status recovery.Status) int {
	listed, err := d.List(d.Context(), recovery.Filter{Status: status}, 0, 1000)
	require.NoError(d, err)
	return len(listed)
}

var errStillMalformed = problem.Permanent(problem.CauseMalformed, errors.New("it is still wrong"))

func TestEveryWayOfRetryingUsesTheCorrection(t *testing.T) {
	d := newDesk(t)
	d.park(1, "search", "lake")
	d.parkFor(problem.CauseFailed, "automatic", 1)
	first, err := d.correct("search", "first", recovery.Scope{})
	require.NoError(t, err)
	assert.Equal(t, []string{"first"}, d.given("automatic", nil))

	_, err = d.correct("lake", "second", recovery.Scope{})
	require.NoError(t, err)
	require.NoError(t, d.decide("search", 1, retry))
	assert.Equal(t, []string{"second"}, d.given("search", errStillMalformed))
	assert.True(t, d.caseOf("search", 1).RetryFailed)

	count, err := d.DecideAll(t.Context(), recovery.Filter{}, retry)
	require.NoError(t, err)
	assert.Equal(t, 2, count)
	assert.False(t, d.caseOf("search", 1).RetryFailed, "another has been asked for")
	assert.Equal(t, []string{"second"}, d.given("search", errStillMalformed))

	earlier := retry
	earlier.EditID = first.ID
	require.NoError(t, d.decide("lake", 1, earlier))
	assert.Equal(t, []string{"first"}, d.given("search", errStillMalformed))

	original := retry
	original.Original = true
	require.NoError(t, d.decide("lake", 1, original))
	assert.Equal(t, []string{"original"}, d.given("search", nil))
}

func TestAGroupThatParksARecordLateFollowsTheDecision(t *testing.T) {
	d := newDesk(t)
	for offset := range int64(4) {
		d.park(offset, "search")
	}
	_, err := d.Edit(t.Context(), ana, d.caseOf("search", 1).ID, recovery.RecordEdit{Value: new("mended"), Reason: "mended", Retry: true})
	require.NoError(t, err)
	d.given("search", nil)
	require.NoError(t, d.decide("search", 2, discard))
	ownAffair := discard
	ownAffair.Scope = alone
	require.NoError(t, d.decide("search", 3, ownAffair))

	for offset := range int64(4) {
		d.park(offset, "lake")
	}
	assert.Equal(t, recovery.Waiting, d.caseOf("lake", 0).Status)
	assert.Equal(t, []string{"mended"}, d.given("lake", nil))
	assert.Equal(t, recovery.Discarded, d.caseOf("lake", 2).Status)
	assert.Equal(t, "ana", d.caseOf("lake", 2).DecidedBy)
	assert.Equal(t, recovery.Waiting, d.caseOf("lake", 3).Status)
}

func TestNoGroupIsMissedByADecisionMadeWhileItParks(t *testing.T) {
	d := newDesk(t)
	const records = 30
	for offset := range int64(records) {
		d.park(offset, "search")
		id := d.caseOf("search", offset).ID
		var parking sync.WaitGroup
		for group := range 3 {
			parking.Go(func() { d.park(offset, fmt.Sprint("scorer", group)) })
		}
		_, err := d.Decide(t.Context(), id, discard)
		parking.Wait()
		require.NoError(t, err)
	}
	assert.Equal(t, 4*records, d.count(recovery.Discarded))
}

func TestADiscardSparesAGroupThatFailedForAReasonOfItsOwn(t *testing.T) {
	d := newDesk(t)
	d.park(1, "search")
	d.park(2, "search")
	d.parkFor(problem.CauseUnknownEncounter, "scorer", 1)
	d.parkFor(problem.CausePanic, "lake", 1)
	require.NoError(t, d.decide("search", 1, discard))
	d.parkFor(problem.CausePanic, "late", 1)

	assert.Equal(t, recovery.Discarded, d.caseOf("scorer", 1).Status)
	assert.Equal(t, recovery.Waiting, d.caseOf("lake", 1).Status)
	assert.Equal(t, recovery.Waiting, d.caseOf("late", 1).Status)
	assert.Equal(t, recovery.Waiting, d.caseOf("search", 2).Status, "another record, with the same bytes")
}

func TestACorrectionForOneGroupReachesNoOther(t *testing.T) {
	d := newDesk(t)
	d.park(1, "search", "lake")
	own, err := d.correct("search", "for search", alone)
	require.NoError(t, err)
	naming := retry
	naming.EditID = own.ID
	require.ErrorContains(t, d.decide("search", 1, naming), "for search alone")
	require.ErrorContains(t, d.decide("lake", 1, naming), "has no edit")

	require.NoError(t, d.decide("search", 1, retry))
	d.park(1, "late")
	assert.Equal(t, []string{"for search"}, d.given("search", nil))
	assert.Equal(t, []string{"original"}, d.given("lake", nil))
	assert.Equal(t, []string{"original"}, d.given("late", nil))
}

func TestOfTwoOperatorsAtOnceOneDecidesAndTheOtherIsTold(t *testing.T) {
	d := newDesk(t)
	for offset := range int64(10) {
		d.park(offset, "search", "lake", "scorer")
		decisions := map[uuid.UUID]recovery.Decision{d.caseOf("search", offset).ID: retry, d.caseOf("lake", offset).ID: discard}
		answers := make(chan error)
		for id, decision := range decisions {
			decision.Version = new(0)
			go func() {
				_, err := d.Decide(t.Context(), id, decision)
				answers <- err
			}()
		}
		first, second := <-answers, <-answers
		assert.NotEqual(t, first == nil, second == nil)
		assert.True(t, problem.Is(errors.Join(first, second), problem.KindConflict))
		assert.Equal(t, d.caseOf("search", offset).Status, d.caseOf("lake", offset).Status)
		assert.Equal(t, d.caseOf("search", offset).Status, d.caseOf("scorer", offset).Status)
	}
}

func TestARecordsCasesCanStillBeDecidedOneByOne(t *testing.T) {
	d := newDesk(t)
	groups := []string{"search", "lake"}
	d.park(1, groups...)
	d.park(2, groups...)
	for _, group := range groups {
		edit, err := d.correct(group, "mended", recovery.Scope{})
		require.NoError(t, err)
		naming := retry
		naming.EditID = edit.ID
		require.NoError(t, d.decide(group, 1, naming))
		d.given("search", nil)
		d.given("lake", nil)
		require.NoError(t, d.decide(group, 2, discard))
	}
	assert.Zero(t, d.count(recovery.Open))

	_, err := d.correct("lake", "something else", recovery.Scope{})
	require.ErrorContains(t, err, "already resolved")
	require.ErrorContains(t, d.decide("lake", 1, discard), "already resolved")
	require.ErrorContains(t, d.decide("lake", 2, retry), "already discarded, by ana")
}

func TestEachRecordIsListedOnceHoweverItsCasesAreSpread(t *testing.T) {
	d := newDesk(t)
	for _, group := range []string{"search", "lake", "scorer"} {
		for offset := range int64(5) {
			d.park(offset, group)
		}
	}
	d.park(5, "lake")
	var sizes []int
	var after int64
	for {
		page, err := d.ListRecords(t.Context(), recovery.Filter{Status: recovery.Open}, after, 2)
		require.NoError(t, err)
		if len(page) == 0 {
			break
		}
		for _, cases := range page {
			sizes = append(sizes, len(cases))
			after = cases[0].Number
		}
	}
	assert.Equal(t, []int{3, 3, 3, 3, 3, 1}, sizes)
}
