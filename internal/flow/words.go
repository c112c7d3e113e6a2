package flow

import (
	"fmt"
	"regexp"
	"strings"
	"time"

	"go.temporal.io/sdk/workflow"
)

// longestLine is what Temporal allows a summary, in bytes.
const longestLine = 200

var markdown = regexp.MustCompile("[\\\\`*_\\[\\]<>|~#!&]")

// Line makes the summary of an activity, a timer or a workflow.
func Line(format string, args ...any) string {
	line := strings.Join(strings.Fields(fmt.Sprintf(format, args...)), " ")
	if len(line) <= longestLine {
		return line
	}
	return strings.ToValidUTF8(line[:longestLine-len("…")], "") + "…"
}

// Note puts a line in the history, for something that is no activity and no timer.
func Note(ctx workflow.Context, format string, args ...any) {
	line := Line(format, args...)
	workflow.SideEffectWithOptions(ctx, workflow.SideEffectOptions{Summary: line}, func(workflow.Context) any { return line })
}

// Plain keeps a hospital's own words from being read as Markdown in a workflow's details.
func Plain(text string) string {
	return markdown.ReplaceAllString(strings.Join(strings.Fields(text), " "), `\$0`)
}

// Clock words a time in the zone that it comes with, which an activity sets to the ward's. It gives the date unless that is today's.
func Clock(ctx workflow.Context, at time.Time) string {
	_, offset := at.Zone()
	today := workflow.Now(ctx).In(time.FixedZone("", offset))
	if at.Format(time.DateOnly) == today.Format(time.DateOnly) {
		return at.Format("15:04")
	}
	return at.Format("15:04 on 2006-01-02")
}
