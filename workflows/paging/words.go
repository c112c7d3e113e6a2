package paging

import (
	"fmt"
	"strings"

	"go.temporal.io/sdk/workflow"

	activity "github.com/vigil-health/vigil/activities/paging"
	"github.com/vigil-health/vigil/internal/clinical/escalation"
	"github.com/vigil-health/vigil/internal/clinical/triage"
	"github.com/vigil-health/vigil/internal/flow"
)

const ended = "Ended: no alert pages any more"

var (
	causeWords = map[escalation.Cause]string{
		escalation.Unanswered: "nobody answered", escalation.Declined: "the last page was declined",
		escalation.Undelivered: "the last page was not delivered", escalation.Transferred: "the patient has moved",
		escalation.BedChanged: "the patient has changed bed", escalation.MoreSevere: "more severe",
		escalation.Escalated: "escalated on request", escalation.Redelivered: "sent again on request",
	}
	reasonWords = map[triage.Reason]string{
		triage.BecauseWorse: "getting worse", triage.BecauseBack: "it has come back", triage.BecauseReminder: "a reminder",
		triage.BecauseNotReassessed: "not reassessed in time", triage.BecauseUnseen: "the answered page did not show everything",
		triage.BecauseCareResumed: "paging has resumed", triage.BecauseStayResumed: "the discharge was cancelled",
		triage.BecauseResponseWithdrawn: "the response was taken back",
	}
)

func callLine(call activity.Call) string {
	if call.Kind == escalation.Correction {
		return flow.Line("Send a correction: %s", list(call.Roles))
	}
	why := causeWords[call.Cause]
	if call.Cause == escalation.Requested {
		why = reasonWords[call.Reason]
	}
	if why == "" {
		return flow.Line("Page step %d: %s", call.Step, list(call.Roles))
	}
	return flow.Line("Page step %d: %s (%s)", call.Step, list(call.Roles), why)
}

// noteCallWithoutPages accounts for a call whose pages this run does not send.
func noteCallWithoutPages(ctx workflow.Context, decision activity.Decision) {
	last := decision.Last
	for _, call := range decision.Unsent {
		if call.Kind == escalation.Alarm && call.Number == last.Number {
			return
		}
	}
	at := flow.Clock(ctx, last.MadeAt)
	switch {
	case last.InShadow:
		flow.Note(ctx, "Step %d was recorded at %s and not sent: the ward is in shadow mode", last.Step, at)
	case last.ByBackstop:
		flow.Note(ctx, "The backstop paged step %d at %s", last.Step, at)
	default:
		flow.Note(ctx, "Step %d was already paged, at %s", last.Step, at)
	}
}

func awaited(ctx workflow.Context, decision activity.Decision) string {
	status := decision.Status
	switch status.Phase {
	case escalation.Escalating:
		next := "the next step is paged"
		if decision.Last.Final {
			next = "it is paged again"
		}
		return fmt.Sprintf("Step %d must answer by %s, or %s", decision.Last.Step, flow.Clock(ctx, status.NextAt), next)
	case escalation.AwaitingReassessment:
		return fmt.Sprintf("Reassess by %s, or the ward is paged again", flow.Clock(ctx, status.NextAt))
	case escalation.Answered:
		return "Answered. Waiting for the alerts to end, or to page again"
	default:
		return ended
	}
}

func details(ctx workflow.Context, decision activity.Decision) string {
	text := awaited(ctx, decision) + "."
	if decision.Status.Phase != escalation.Escalating {
		return text
	}
	if len(decision.Status.Roles) > 0 {
		text += "\n\nYet to answer: " + flow.Plain(list(decision.Status.Roles)) + "."
	}
	return text + fmt.Sprintf("\n\nSignal `%s` or `%s` with `%s`.", flow.EscalateSignal, flow.RedeliverSignal, flow.OrderExample)
}

func list(roles []escalation.Role) string {
	names := make([]string, len(roles))
	for i, role := range roles {
		names[i] = string(role)
	}
	return strings.Join(names, ", ")
}
