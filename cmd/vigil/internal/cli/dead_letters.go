package cli

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/url"
	"os"
	"strconv"
	"text/tabwriter"
	"time"
	"unicode/utf8"

	"github.com/google/uuid"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"

	"github.com/vigil-health/vigil/internal/events"
	"github.com/vigil-health/vigil/internal/problem"
	"github.com/vigil-health/vigil/internal/recovery"
	"github.com/vigil-health/vigil/internal/web"
	"github.com/vigil-health/vigil/internal/web/api"
	"github.com/vigil-health/vigil/internal/web/client"
)

type deadLettersCommand struct {
	Remote remote `embed:""`

	List    listCasesCommand    `cmd:"" default:"withargs" help:"List cases, oldest first."`
	Summary countCasesCommand   `cmd:"" help:"Count the open cases by group, topic and cause."`
	Show    showCaseCommand     `cmd:"" help:"Print a case with its record, as JSON."`
	Retry   retryCasesCommand   `cmd:"" help:"Give cases to the group that failed on them again."`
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
	fmt.Fprintln(table, "ID\tSTATUS\tGROUP\tTOPIC\tPARKED\tCODE\tCAUSE")
	for _, item := range listed.Items {
		fmt.Fprintf(table, "%s\t%s\t%s\t%s\t%s\t%s\t%q\n",
			item.ID, item.Status, item.Group, item.Topic, item.ParkedAt.Format(time.RFC3339), item.CauseCode, item.Cause)
	}
	if err := table.Flush(); err != nil {
		return err
	}
	if listed.Next != nil {
		fmt.Fprintln(os.Stderr, "There are more; 'vigil dead-letters summary' counts the open ones.")
	}
	return nil
}

type countCasesCommand struct{}

func (countCasesCommand) Run(ctx context.Context, parent *deadLettersCommand) error {
	counts, err := askAboutCases[web.List[recovery.CaseCount]](ctx, parent, "/summary")
	if err != nil {
		return err
	}
	table := tabwriter.NewWriter(os.Stdout, 0, 0, 2, ' ', 0)
	fmt.Fprintln(table, "CASES\tSTATUS\tGROUP\tTOPIC\tCODE\tOLDEST")
	for _, count := range counts.Items {
		fmt.Fprintf(table, "%d\t%s\t%s\t%s\t%s\t%s\n",
			count.Cases, count.Status, count.Group, count.Topic, count.CauseCode, count.Oldest.Format(time.RFC3339))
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

type caseDecision struct {
	IDs       []uuid.UUID   `arg:"" optional:"" name:"id" help:"Cases to act on. Without any, the flags select open cases."`
	Selection caseSelection `embed:""`
	All       bool          `env:"-" help:"Every open case."`
	Reason    string        `env:"-" required:"" help:"Why, for the audit trail."`
}

func (d caseDecision) check() error {
	hasFlags := d.All || d.Selection != (caseSelection{})
	hasIDs := len(d.IDs) > 0
	if hasFlags == hasIDs {
		return errors.New("give either the ids of cases, or some of --group, --topic, --cause, --encounter and --all")
	}
	return nil
}

func (d caseDecision) carryOut(ctx context.Context, vigil client.Client, verdict recovery.Verdict, editID uuid.UUID) error {
	if len(d.IDs) == 0 {
		return d.carryOutInBulk(ctx, vigil, verdict)
	}
	body := api.CaseDecision{Reason: api.Reason{Reason: d.Reason}, EditID: editID}
	for _, id := range d.IDs {
		decided, err := client.Call[recovery.Case](ctx, vigil, fmt.Sprintf("POST /dead-letters/%s/%s", id, verdict), body)
		if err != nil {
			return err
		}
		fmt.Printf("Case %s is %s\n", id, decided.Status)
	}
	return nil
}

func (d caseDecision) carryOutInBulk(ctx context.Context, vigil client.Client, verdict recovery.Verdict) error {
	outcome, err := client.Call[api.BulkOutcome](ctx, vigil, fmt.Sprintf("POST /dead-letters/%s", verdict), api.BulkDecision{
		Reason: api.Reason{Reason: d.Reason}, All: d.All,
		Group: d.Selection.Group, Topic: d.Selection.Topic, CauseCode: d.Selection.Cause, EncounterID: d.Selection.Encounter,
	})
	if err != nil {
		return err
	}
	if outcome.Cases == 0 {
		return errors.New("no open case matches; 'vigil dead-letters summary' shows those that there are")
	}
	label := "Cases to be retried"
	if verdict == recovery.Discard {
		label = "Cases discarded"
	}
	_, err = fmt.Printf("%s: %d\n", label, outcome.Cases)
	return err
}

type discardCasesCommand struct {
	Decision caseDecision `embed:""`
}

func (c *discardCasesCommand) Run(ctx context.Context, parent *deadLettersCommand) error {
	vigil, clientErr := parent.Remote.client()
	if err := errors.Join(clientErr, c.Decision.check()); err != nil {
		return err
	}
	return c.Decision.carryOut(ctx, vigil, recovery.Discard, uuid.Nil)
}

type retryCasesCommand struct {
	Decision  caseDecision   `embed:""`
	ValueFile string         `env:"-" group:"An edited record, for one case" type:"path" placeholder:"FILE" help:"The value to use in place of the original's."`
	Key       *string        `env:"-" group:"An edited record, for one case" help:"The key to use in place of the original's."`
	Header    events.Headers `env:"-" group:"An edited record, for one case" mapsep:"none" placeholder:"NAME=VALUE" help:"A header to add or replace."`
}

func (c *retryCasesCommand) Run(ctx context.Context, parent *deadLettersCommand) error {
	vigil, clientErr := parent.Remote.client()
	if err := errors.Join(clientErr, c.Decision.check()); err != nil {
		return err
	}
	editID, err := c.storeEdit(ctx, vigil)
	if err != nil {
		return err
	}
	return c.Decision.carryOut(ctx, vigil, recovery.Retry, editID)
}

// storeEdit returns the nil id when the flags ask for no edit.
func (c *retryCasesCommand) storeEdit(ctx context.Context, vigil client.Client) (uuid.UUID, error) {
	if c.ValueFile == "" && c.Key == nil && len(c.Header) == 0 {
		return uuid.Nil, nil
	}
	if len(c.Decision.IDs) != 1 {
		return uuid.Nil, errors.New("an edited record is for one case: give its id")
	}
	value, err := readEditedValue(c.ValueFile)
	if err != nil {
		return uuid.Nil, err
	}
	edit := recovery.RecordEdit{Key: c.Key, Value: value, Headers: c.Header, Reason: c.Decision.Reason}
	edited, err := client.Call[recovery.EditedRecord](ctx, vigil, fmt.Sprintf("POST /dead-letters/%s/corrections", c.Decision.IDs[0]), edit)
	return edited.ID, err
}

func readEditedValue(path string) (*string, error) {
	if path == "" {
		return nil, nil
	}
	file, err := os.Open(path)
	if err != nil {
		return nil, err
	}
	defer file.Close()
	// An editor may have added a byte-order mark, or saved as UTF-16.
	value, err := io.ReadAll(io.LimitReader(transform.NewReader(file, unicode.BOMOverride(transform.Nop)), recovery.MaxValue+1))
	switch {
	case err != nil:
		return nil, err
	case len(value) > recovery.MaxValue:
		return nil, fmt.Errorf("%s is over the limit of %d bytes for a record", path, recovery.MaxValue)
	case !utf8.Valid(value):
		return nil, fmt.Errorf("%s is not valid UTF-8", path)
	}
	return new(string(value)), nil
}
