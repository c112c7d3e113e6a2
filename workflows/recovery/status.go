package recovery

import (
	"fmt"
	"strings"

	"go.temporal.io/sdk/workflow"

	"github.com/vigil-health/vigil/internal/flow"
)

// The values of VigilState. The last four are final.
const (
	stateStarting   = "starting"
	stateWaiting    = "waiting"
	stateRetrying   = "retrying"
	stateResolved   = "resolved"
	stateDiscarded  = "discarded"
	stateMoved      = "moved"
	stateHandedBack = "handed_back"
)

func (r *recovery) status() (flow.RecoveryStatus, error) {
	return flow.RecoveryStatus{
		State: r.state(), OpenCases: r.cases.OpenCases, LastDecision: r.decision, LastRetry: r.retry, Refused: r.signals.Refused,
	}, nil
}

func (r *recovery) state() string {
	switch {
	case !r.reviewed:
		return stateStarting
	case r.cases.Waiting > 0:
		return stateWaiting
	case r.cases.Retrying > 0:
		return stateRetrying
	default:
		return r.outcome
	}
}

// standing is one line on what the workflow waits for, or how it has ended.
func (r *recovery) standing(ctx workflow.Context) string {
	var parts []string
	if r.cases.Due > 0 {
		parts = append(parts, "Retrying "+flow.CountCases(r.cases.Due))
	} else if r.cases.Retrying > 0 {
		parts = append(parts, fmt.Sprintf("Automatic retry at %s (%s to retry)", flow.Clock(ctx, r.cases.NextRetryAt), flow.CountCases(r.cases.Retrying)))
	}
	if r.cases.Waiting > 0 {
		parts = append(parts, "Waiting for an operator to retry or discard "+flow.CountCases(r.cases.Waiting))
	}
	if len(parts) == 0 {
		return r.ending()
	}
	line := strings.Join(parts, ". ") + ": " + r.cases.Means
	if r.cases.FailedRetries > 0 {
		line += ". " + flow.CountCases(r.cases.FailedRetries) + " failed when last retried"
	}
	return line
}

func (r *recovery) ending() string {
	switch r.outcome {
	case stateDiscarded:
		return "No case is left open: the last was discarded"
	case stateHandedBack:
		return "No case is left here: the workflow whose step failed makes the retry, and shows what comes of it"
	case stateMoved:
		return "No case is left here: the retry failed for a new cause, and that cause's workflow goes on"
	default:
		return "No case is left open: the last was resolved"
	}
}

// showStatus puts where it stands where the Web UI shows it without being asked.
func (r *recovery) showStatus(ctx workflow.Context) {
	flow.Label(ctx, flow.Labels{State: r.state()})
	paragraphs := []string{"**" + flow.Plain(r.standing(ctx)) + ".**"}
	if r.decision != nil {
		paragraphs = append(paragraphs, flow.Plain(describeDecision(ctx, *r.decision))+".")
	}
	if r.retry != nil && r.retry.Failed > 0 {
		paragraphs = append(paragraphs, fmt.Sprintf("**The retry failed** for %s: %s.", flow.CountCases(r.retry.Failed), flow.Plain(r.retry.Cause)))
	}
	if r.cases.Waiting > 0 {
		paragraphs = append(paragraphs, flow.Plain(r.cases.Do)+" The Cases page has each record and its cause.", howToSignal(r.cases.WaitingCases))
	}
	workflow.SetCurrentDetails(ctx, strings.Join(paragraphs, "\n\n")+r.signals.LastRefusal())
}

func howToSignal(waiting []flow.WaitingCase) string {
	example := flow.CaseOrderExample
	if len(waiting) > 0 {
		example = strings.Replace(example, "ID", waiting[0].ID.String(), 1)
	}
	return "Signal `retry` or `discard` with `" + example + "`, or with `\"all\": true` in place of the id. " +
		"That serves every group's case of the record, unless you add `\"only_this_group\": true`."
}

func describeDecision(ctx workflow.Context, decision flow.CaseDecision) string {
	line := fmt.Sprintf("%.70s decided to %s %s", decision.By, decision.Verdict, flow.CountCases(decision.Cases))
	switch {
	case decision.Corrected == decision.Cases:
		line += ", as corrected"
	case decision.Corrected > 0:
		line += fmt.Sprintf(", %d of them as corrected", decision.Corrected)
	}
	if decision.Shared {
		line += ", together with other groups' cases of the same record"
	}
	return line + " (applied at " + flow.Clock(ctx, decision.At) + ")"
}

func casesNamedBy(order flow.CaseOrder) string {
	named := "case " + order.CaseID.String()
	if order.All {
		named = "every waiting case"
	}
	if order.OnlyThisGroup {
		named += ", for this group alone"
	}
	return named
}
