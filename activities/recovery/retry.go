package recovery

import (
	"context"
	"fmt"
	"log/slog"
	"maps"
	"slices"
	"strings"
	"time"

	"go.temporal.io/sdk/activity"
	"go.temporal.io/sdk/temporal"

	"github.com/vigil-health/vigil/internal/consume"
	"github.com/vigil-health/vigil/internal/flow"
	"github.com/vigil-health/vigil/internal/recovery"
)

// RetryFailed is the type of RetryCases's error when a case has failed again. Its details are a flow.CaseRetry.
const RetryFailed = "RetryFailed"

const (
	// CasesPerRetry bounds memory, as each may hold a megabyte.
	CasesPerRetry = 200
	retryTimeout  = 25 * time.Second
	// hangTimeout leaves time to probe the group's dependencies, and so to tell a case that hangs from an outage.
	hangTimeout = 20 * time.Second
)

// RetryCases gives a batch of the cases that are due to the group that failed on them, and fails if any fails again.
// Only an outage is left to Temporal's retry policy, since each case has a schedule of its own.
func (a *Activities) RetryCases(ctx context.Context, kind flow.CaseKind) (flow.CaseRetry, error) {
	found := slices.IndexFunc(a.Groups, func(group consume.Group) bool { return group.Name == kind.Group })
	if found < 0 {
		return flow.CaseRetry{}, a.refuseGroup(ctx, kind)
	}
	group := a.Groups[found]
	var limit int32 = CasesPerRetry
	if activity.GetInfo(ctx).Attempt > 1 {
		// The batch got nowhere, perhaps because one case hangs.
		limit = 1
		group.Timeout = hangTimeout
	}
	ctx, cancel := context.WithTimeout(ctx, retryTimeout)
	defer cancel()
	retried, err := a.Cases.RetryDue(ctx, kind, group, limit)
	if err != nil {
		slog.Warn("cases are waiting for a dependency", "group", kind.Group, "topic", kind.Topic, "error", err)
	}
	outcome := outcomeOf(kind, retried)
	switch {
	case outcome.Failed > 0:
		message := fmt.Sprintf("The retry failed for %s: %s", flow.CountCases(outcome.Failed), outcome.Cause)
		return outcome, temporal.NewApplicationErrorWithOptions(message, RetryFailed, temporal.ApplicationErrorOptions{
			NonRetryable: true, Category: temporal.ApplicationErrorCategoryBenign, Details: []any{outcome},
		})
	case err != nil && outcome.Resolved+outcome.HandedBack == 0:
		return outcome, unavailable("%s cannot reach a server that it needs; the worker's log says which. No case's retry is spent", kind.Group)
	default:
		return outcome, nil
	}
}

// refuseGroup is for a group that this worker lacks. It lets the activity end once operators have discarded the cases.
func (a *Activities) refuseGroup(ctx context.Context, kind flow.CaseKind) error {
	state, err := readState(ctx, a.Cases.DB, kind)
	if err != nil || state.Due == 0 {
		return err
	}
	return unavailable("this worker is not set up for %s; give it the same settings as the consumers", kind.Group)
}

func unavailable(format string, args ...any) error {
	options := temporal.ApplicationErrorOptions{Category: temporal.ApplicationErrorCategoryBenign}
	return temporal.NewApplicationErrorWithOptions(fmt.Sprintf(format, args...), "Unavailable", options)
}

func outcomeOf(kind flow.CaseKind, retried recovery.Retried) flow.CaseRetry {
	outcome := flow.CaseRetry{Resolved: retried.Resolved, HandedBack: retried.HandedBack}
	var causes []string
	for _, code := range slices.Sorted(maps.Keys(retried.Failed)) {
		outcome.Failed += retried.Failed[code]
		causes = append(causes, fmt.Sprintf("%s (%s)", recovery.ExplainCause(code).Means, code))
		if string(code) != kind.CauseCode {
			outcome.MovedTo = append(outcome.MovedTo, flow.RecoveryID(flow.CaseKind{Group: kind.Group, Topic: kind.Topic, CauseCode: string(code)}))
		}
	}
	outcome.Cause = strings.Join(causes, "; ")
	return outcome
}
