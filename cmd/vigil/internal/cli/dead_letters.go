package cli

import (
	"context"
	"encoding/json"
	"fmt"
	"net/url"
	"os"
	"strconv"
	"text/tabwriter"
	"time"

	"github.com/google/uuid"

	"github.com/vigil-health/vigil/internal/events"
	"github.com/vigil-health/vigil/internal/problem"
	"github.com/vigil-health/vigil/internal/recovery"
	"github.com/vigil-health/vigil/internal/web"
	"github.com/vigil-health/vigil/internal/web/client"
)

type deadLettersCommand struct {
	Remote remote `embed:""`

	List    listCasesCommand    `cmd:"" default:"withargs" help:"List cases, oldest first."`
	Summary countCasesCommand   `cmd:"" help:"Count the open cases by group, topic and cause."`
	Show    showCaseCommand     `cmd:"" help:"Print a case with its record, as JSON."`
	Retry   retryCasesCommand   `cmd:"" help:"Give records again to the groups that failed on them, as corrected if they have been."`
	Discard discardCasesCommand `cmd:"" help:"Close cases without handling them. Their records are kept."`
}

// caseSelection reads no variables: one left in a shell must never choose what is discarded.
type caseSelection struct {
	Group     string            `env:"-" help:"Only this consumer group's."`
	Topic     events.Topic      `env:"-" help:"Only those from this topic."`
	Cause     problem.CauseCode `env:"-" placeholder:"CODE" help:"Only those with this cause code."`
	Encounter uuid.UUID         `env:"-" placeholder:"ID" help:"Only those about this encounter."`
}

type listCasesCommand struct {
	Selection caseSelection   `embed:""`
	Status    recovery.Status `env:"-" default:"open" enum:"open,retrying,waiting,resolved,discarded" help:"One of: ${enum}."`
	Limit     int             `env:"-" default:"100" help:"Most cases to list, up to 1000."`
}

func (c *listCasesCommand) Run(ctx context.Context, parent *deadLettersCommand) error {
	query := url.Values{
		"group": {c.Selection.Group}, "topic": {string(c.Selection.Topic)}, "cause_code": {string(c.Selection.Cause)},
		"encounter_id": {c.Selection.Encounter.String()}, "status": {string(c.Status)}, "limit": {strconv.Itoa(c.Limit)},
	}
	listed, err := askAboutCases[web.List[recovery.Case]](ctx, parent, "?"+query.Encode())
	if err != nil {
		return err
	}
	table := tabwriter.NewWriter(os.Stdout, 0, 0, 2, ' ', 0)
	fmt.Fprintln(table, "ID\tSTATUS\tGROUP\tTOPIC\tPARKED\tCODE\tCAUSE\tLAST RETRY")
	for _, item := range listed.Items {
		fmt.Fprintf(table, "%s\t%s\t%s\t%s\t%s\t%s\t%q\t%s\n",
			item.ID, item.Status, item.Group, item.Topic, item.ParkedAt.Format(time.RFC3339), item.CauseCode, item.Cause, lastRetry(item))
	}
	if err := table.Flush(); err != nil {
		return err
	}
	if listed.Next != nil {
		fmt.Fprintln(os.Stderr, "There are more; 'vigil dead-letters summary' counts the open ones.")
	}
	return nil
}

func lastRetry(c recovery.Case) string {
	switch {
	case c.RetryFailed:
		return "failed"
	case c.Status == recovery.Resolved && c.Retries > 0:
		return "succeeded"
	default:
		return "-"
	}
}

type countCasesCommand struct{}

func (countCasesCommand) Run(ctx context.Context, parent *deadLettersCommand) error {
	counts, err := askAboutCases[web.List[recovery.CaseCount]](ctx, parent, "/summary")
	if err != nil {
		return err
	}
	table := tabwriter.NewWriter(os.Stdout, 0, 0, 2, ' ', 0)
	fmt.Fprintln(table, "CASES\tSTATUS\tGROUP\tTOPIC\tCODE\tOLDEST\tRETRY FAILED")
	for _, count := range counts.Items {
		fmt.Fprintf(table, "%d\t%s\t%s\t%s\t%s\t%s\t%d\n",
			count.Cases, count.Status, count.Group, count.Topic, count.CauseCode, count.Oldest.Format(time.RFC3339), count.RetryFailed)
	}
	return table.Flush()
}

type showCaseCommand struct {
	ID  uuid.UUID `arg:""`
	Raw bool      `env:"-" help:"Print only the record's value, byte for byte, to save and edit."`
}

func (c *showCaseCommand) Run(ctx context.Context, parent *deadLettersCommand) error {
	detail, err := askAboutCases[recovery.CaseDetail](ctx, parent, "/"+c.ID.String())
	if err != nil {
		return err
	}
	if c.Raw {
		_, err := os.Stdout.Write(detail.Record.Value.Raw())
		return err
	}
	encoder := json.NewEncoder(os.Stdout)
	encoder.SetIndent("", "  ")
	return encoder.Encode(detail)
}

func askAboutCases[Result any](ctx context.Context, parent *deadLettersCommand, path string) (result Result, err error) {
	vigil, err := parent.Remote.client()
	if err != nil {
		return result, err
	}
	return client.Get[Result](ctx, vigil, "/dead-letters"+path)
}
