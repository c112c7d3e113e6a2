package discharge

import (
	"fmt"
	"strings"

	"go.temporal.io/sdk/workflow"

	activity "github.com/vigil-health/vigil/activities/discharge"
	"github.com/vigil-health/vigil/internal/flow"
)

// Status answers the status query, and is the workflow's result.
type Status struct {
	activity.Standing
	AwaitsScoring bool                 `json:"awaits_scoring"`
	Unpublished   bool                 `json:"unpublished"`
	Refused       []flow.RefusedSignal `json:"refused_signals,omitempty"`
}

func (s *summary) status() Status {
	unpublished := len(s.publishing) > 0
	for _, parked := range s.standing.Parked {
		if parked.Kind == activity.PublishStep {
			unpublished = true
		}
	}
	return Status{Standing: s.standing, AwaitsScoring: s.scoring, Unpublished: unpublished, Refused: s.signals.Refused}
}

// words name a step in the history.
func (s *summary) words(step activity.Step) string {
	switch {
	case step.Kind == activity.DraftStep:
		return fmt.Sprintf("Draft version %d", step.Version)
	case step.Kind == activity.PublishStep:
		return fmt.Sprintf("Publish version %d (%s)", step.Version, step.Status)
	case step.Kind == activity.WithdrawStep:
		return fmt.Sprintf("Withdraw version %d: the discharge was cancelled", step.Version)
	case s.standing.Unwatched:
		return "Skip the reminder: the stay was over before Vigil heard of it"
	default:
		return fmt.Sprintf("Remind the ward to sign version %d", step.Version)
	}
}

// describe tells the Web UI where the summary stands.
func (s *summary) describe(ctx workflow.Context) {
	flow.Label(ctx, flow.Labels{Ward: s.standing.Ward, Encounter: s.encounterID, State: s.state()})
	workflow.SetCurrentDetails(ctx, strings.Join(s.details(ctx), "\n\n")+s.signals.LastRefusal())
}

func (s *summary) state() string {
	switch {
	case len(s.standing.Parked) > 0:
		return "needs_operator"
	case s.scoring:
		return "awaiting_scoring"
	case len(s.outages) > 0 && len(s.publishing) > 0:
		return "unpublished"
	default:
		return string(s.standing.Status)
	}
}

func (s *summary) details(ctx workflow.Context) []string {
	standing := &s.standing
	var lines []string
	switch {
	case standing.Version == 0:
		lines = append(lines, "**There is no summary.**")
	case standing.Status == activity.Draft:
		lines = append(lines, fmt.Sprintf("**Version %d is a draft**, and waits for a physician's signature.", standing.Version))
	default:
		lines = append(lines, fmt.Sprintf("**Version %d is %s.**", standing.Version, standing.Status))
	}
	if !standing.RemindAt.IsZero() && !standing.Unwatched {
		lines = append(lines, "The ward will be reminded at "+flow.Clock(ctx, standing.RemindAt)+".")
	}
	if s.scoring {
		lines = append(lines, fmt.Sprintf("Version %d waits for scoring to catch up with the stay.", standing.Version+1))
	}
	for _, waiting := range s.outages {
		lines = append(lines, fmt.Sprintf("**Waits for a server**, and keeps trying: %s. Why: %s", s.words(waiting.step), flow.Plain(waiting.cause)))
	}
	for _, step := range s.publishing {
		lines = append(lines, "Still to do: "+s.words(step)+".")
	}
	for _, parked := range standing.Parked {
		lines = append(lines, fmt.Sprintf("**Failed**: %s. Case `%s` has the cause. Signal `retry` or `discard` with `%s`, or use the Cases page.",
			s.words(parked.Step), parked.CaseID, flow.OrderExample))
	}
	for _, step := range standing.Discarded {
		lines = append(lines, "Given up by an operator: "+s.words(step)+".")
	}
	return lines
}
