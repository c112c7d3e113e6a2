package bundles

import (
	"fmt"
	"slices"
	"strings"

	"go.temporal.io/sdk/workflow"

	activity "github.com/vigil-health/vigil/activities/bundles"
	"github.com/vigil-health/vigil/internal/clinical/care"
	"github.com/vigil-health/vigil/internal/flow"
)

var endings = map[care.Status]string{
	care.Compliant:  "Complete, with every element in time",
	care.Late:       "Complete, but late",
	care.RuledOut:   "Ruled out",
	care.Discharged: "The stay ended with elements still to do",
}

// list leaves room in a summary for the time that follows it.
func list(labels []string) string {
	const room = 110
	shown := len(labels)
	for shown > 1 && len(strings.Join(labels[:shown], ", ")) > room {
		shown--
	}
	if shown < len(labels) {
		return fmt.Sprintf("%s and %d more", strings.Join(labels[:shown], ", "), len(labels)-shown)
	}
	return strings.Join(labels, ", ")
}

func dueBy(ctx workflow.Context, next activity.Next) string {
	return list(next.Labels) + " due by " + flow.Clock(ctx, next.DueAt)
}

// awaited says what falls due next or, when no time is left to wait for, what the ward still owes.
func (r *run) awaited(ctx workflow.Context) string {
	next := r.checklist.Next
	if next.IsReminder {
		return care.Capital(dueBy(ctx, next)) + " (reminder at " + flow.Clock(ctx, next.At) + ")"
	}
	if !next.At.IsZero() {
		return care.Capital(dueBy(ctx, next))
	}
	var overdue []string
	for _, item := range r.checklist.Elements {
		if item.Status == care.Overdue {
			overdue = append(overdue, item.Label)
		}
	}
	return "Waiting for the ward to record what is overdue: " + list(overdue)
}

// standing is an element's state, with its times.
func standing(ctx workflow.Context, item activity.Item) string {
	var words string
	switch item.Status {
	case care.Pending:
		words = "due by " + flow.Clock(ctx, item.DueAt)
	case care.Overdue:
		words = "overdue since " + flow.Clock(ctx, item.DueAt)
	case care.Done:
		words = "done at " + flow.Clock(ctx, item.DoneAt)
	case care.DoneLate:
		words = "done late, at " + flow.Clock(ctx, item.DoneAt)
	case care.Contraindicated:
		words = "contraindicated"
	case care.NotDone:
		words = "not done"
	}
	if item.Rounds > 0 {
		words += fmt.Sprintf(" (after round #%d)", item.Rounds)
	}
	return words
}

// news tells what a step found that the one before had not, with a line for the elements that stand alike.
func news(ctx workflow.Context, before, after activity.Checklist) (lines []string) {
	if before.Status == "" {
		lines = append(lines, fmt.Sprintf("%s: time zero is %s", after.Name, flow.Clock(ctx, after.TimeZero)))
	}
	var standings []string
	labels := map[string][]string{}
	for _, item := range after.Elements {
		now := standing(ctx, item)
		i := slices.IndexFunc(before.Elements, func(earlier activity.Item) bool { return earlier.Name == item.Name })
		if i >= 0 && standing(ctx, before.Elements[i]) == now {
			continue
		}
		if labels[now] == nil {
			standings = append(standings, now)
		}
		labels[now] = append(labels[now], item.Label)
	}
	for _, now := range standings {
		lines = append(lines, care.Capital(list(labels[now]))+" "+now)
	}
	if after.Silenced && !before.Silenced {
		lines = append(lines, silenced)
	}
	if after.Status != care.Open && after.Status != before.Status {
		lines = append(lines, endings[after.Status])
	}
	return lines
}

const silenced = "The overdue alert pages nobody: the policy or an order says so"

func (r *run) details(ctx workflow.Context) string {
	var text strings.Builder
	fmt.Fprintf(&text, "**%s**, from %s.\n\n", flow.Plain(r.checklist.Name), flow.Clock(ctx, r.checklist.TimeZero))
	for _, item := range r.checklist.Elements {
		state := standing(ctx, item)
		if item.Status == care.Overdue {
			state = "**" + state + "**"
		}
		fmt.Fprintf(&text, "- %s: %s\n", flow.Plain(care.Capital(item.Label)), state)
	}
	switch next := r.checklist.Next; {
	case r.checklist.Status != care.Open:
		text.WriteString("\n" + endings[r.checklist.Status] + ".")
	case next.At.IsZero():
		text.WriteString("\n" + flow.Plain(r.awaited(ctx)) + ".")
	default:
		text.WriteString("\nNext: " + flow.Plain(r.awaited(ctx)) + ".")
	}
	if r.checklist.Silenced {
		text.WriteString(" " + silenced + ".")
	}
	return text.String() + r.signals.LastRefusal()
}
