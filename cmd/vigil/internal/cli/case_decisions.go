package cli

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"slices"
	"time"
	"unicode/utf8"

	"github.com/google/uuid"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"

	"github.com/vigil-health/vigil/internal/events"
	"github.com/vigil-health/vigil/internal/platform/ticker"
	"github.com/vigil-health/vigil/internal/recovery"
	"github.com/vigil-health/vigil/internal/web"
	"github.com/vigil-health/vigil/internal/web/api"
	"github.com/vigil-health/vigil/internal/web/client"
)

type caseDecision struct {
	IDs           []uuid.UUID   `arg:"" optional:"" name:"id" help:"Cases to act on. Without any, the flags select open cases."`
	Selection     caseSelection `embed:""`
	All           bool          `env:"-" help:"Every open case."`
	OnlyThisGroup bool          `env:"-" help:"With ids: leave other groups' cases of the same records as they are."`
	Reason        string        `env:"-" required:"" help:"Why, for the audit trail."`
}

func (d caseDecision) check() error {
	hasFlags := d.All || d.Selection != (caseSelection{})
	hasIDs := len(d.IDs) > 0
	if hasFlags == hasIDs {
		return errors.New("give either the ids of cases, or some of --group, --topic, --cause, --encounter and --all")
	}
	if d.OnlyThisGroup && !hasIDs && d.Selection.Group == "" {
		return errors.New("--only-this-group needs the ids of cases, or --group")
	}
	return nil
}

func (d caseDecision) body() api.CaseDecision {
	return api.CaseDecision{Reason: api.Reason{Reason: d.Reason}, Scope: recovery.Scope{OnlyThisGroup: d.OnlyThisGroup}}
}

func (d caseDecision) carryOut(ctx context.Context, vigil client.Client, verdict recovery.Verdict, body api.CaseDecision) ([]recovery.Decided, error) {
	var all []recovery.Decided
	for _, id := range d.IDs {
		servedBy := slices.IndexFunc(all, func(earlier recovery.Decided) bool { return slices.Contains(earlier.AlsoDecided, id) })
		if servedBy >= 0 {
			fmt.Printf("Case %s is %s\n", id, all[servedBy].Status)
			continue
		}
		decided, err := client.Call[recovery.Decided](ctx, vigil, fmt.Sprintf("POST /dead-letters/%s/%s", id, verdict), body)
		if err != nil {
			return nil, err
		}
		fmt.Printf("Case %s is %s\n", id, decided.Status)
		if others := len(decided.AlsoDecided); others > 0 {
			fmt.Printf("So are other groups' cases of its record: %d\n", others)
		}
		all = append(all, decided)
	}
	return all, nil
}

func (d caseDecision) carryOutInBulk(ctx context.Context, vigil client.Client, verdict recovery.Verdict, original bool) error {
	outcome, err := client.Call[api.BulkOutcome](ctx, vigil, fmt.Sprintf("POST /dead-letters/%s", verdict), api.BulkDecision{
		Reason: api.Reason{Reason: d.Reason}, All: d.All, Original: original,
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
	if len(c.Decision.IDs) == 0 {
		return c.Decision.carryOutInBulk(ctx, vigil, recovery.Discard, false)
	}
	_, err := c.Decision.carryOut(ctx, vigil, recovery.Discard, c.Decision.body())
	return err
}

type retryCasesCommand struct {
	Decision   caseDecision   `embed:""`
	Original   bool           `env:"-" help:"Retry the original records, though they have been corrected."`
	Wait       time.Duration  `env:"-" default:"10s" help:"With ids: how long to wait to say what came of the retry."`
	ExitStatus bool           `env:"-" help:"With ids: exit with 1 unless every case is resolved within --wait."`
	ValueFile  string         `env:"-" group:"An edited record, for one case" type:"path" placeholder:"FILE" help:"The value to use in place of the original's."`
	Key        *string        `env:"-" group:"An edited record, for one case" help:"The key to use in place of the original's."`
	Header     events.Headers `env:"-" group:"An edited record, for one case" mapsep:"none" placeholder:"NAME=VALUE" help:"A header to add or replace."`
}

func (c *retryCasesCommand) edits() bool {
	return c.ValueFile != "" || c.Key != nil || len(c.Header) > 0
}

func (c *retryCasesCommand) check() error {
	switch {
	case c.edits() && len(c.Decision.IDs) != 1:
		return errors.New("an edited record is for one case: give its id")
	case c.edits() && c.Original:
		return errors.New("give either --original or an edited record")
	case c.ExitStatus && len(c.Decision.IDs) == 0:
		return errors.New("--exit-status needs the ids of cases; 'vigil dead-letters summary' counts the retries that failed")
	default:
		return c.Decision.check()
	}
}

func (c *retryCasesCommand) Run(ctx context.Context, parent *deadLettersCommand) error {
	vigil, clientErr := parent.Remote.client()
	if err := errors.Join(clientErr, c.check()); err != nil {
		return err
	}
	if len(c.Decision.IDs) == 0 {
		return c.Decision.carryOutInBulk(ctx, vigil, recovery.Retry, c.Original)
	}
	editID, err := c.storeEdit(ctx, vigil)
	if err != nil {
		return err
	}
	body := c.Decision.body()
	body.EditID = editID
	body.Original = c.Original
	decided, err := c.Decision.carryOut(ctx, vigil, recovery.Retry, body)
	if err != nil {
		return err
	}
	return c.reportRetries(ctx, vigil, decided)
}

func (c *retryCasesCommand) reportRetries(ctx context.Context, vigil client.Client, decided []recovery.Decided) error {
	until := time.Now().Add(c.Wait)
	unresolved := 0
	for _, one := range decided {
		retried, err := awaitRetry(ctx, vigil, one, until)
		if err != nil {
			return err
		}
		for _, each := range retried {
			fmt.Println(describeRetry(each))
			if each.Status != recovery.Resolved {
				unresolved++
			}
		}
	}
	if c.ExitStatus && unresolved > 0 {
		return fmt.Errorf("cases that are not resolved: %d", unresolved)
	}
	return nil
}

// awaitRetry gives the cases that a decision served, once each has been retried or the time is up.
func awaitRetry(ctx context.Context, vigil client.Client, decided recovery.Decided, until time.Time) ([]recovery.Case, error) {
	const interval = 200 * time.Millisecond
	for {
		ofRecord, err := client.Get[web.List[recovery.Case]](ctx, vigil, "/dead-letters?record_id="+decided.RecordID.String())
		if err != nil {
			return nil, err
		}
		served := slices.DeleteFunc(ofRecord.Items, func(c recovery.Case) bool {
			return c.ID != decided.ID && !slices.Contains(decided.AlsoDecided, c.ID)
		})
		isPending := slices.ContainsFunc(served, func(c recovery.Case) bool { return c.Status == recovery.Retrying && !c.RetryFailed })
		if !isPending || time.Now().After(until) {
			return served, nil
		}
		if !ticker.Sleep(ctx, interval) {
			return nil, ctx.Err()
		}
	}
}

func describeRetry(c recovery.Case) string {
	switch {
	case c.Status == recovery.Resolved:
		return "The retry succeeded in " + c.Group
	case c.RetryFailed:
		return fmt.Sprintf("The retry failed in %s: %q. Case %s is %s", c.Group, c.Cause, c.ID, c.Status)
	case c.Status == recovery.Discarded:
		return fmt.Sprintf("Case %s, of %s, was discarded meanwhile by %q", c.ID, c.Group, c.DecidedBy)
	default:
		return fmt.Sprintf("The retry in %s is not done yet; 'vigil dead-letters list' will show what came of it", c.Group)
	}
}

// storeEdit returns the nil id when the flags ask for no edit.
func (c *retryCasesCommand) storeEdit(ctx context.Context, vigil client.Client) (uuid.UUID, error) {
	if !c.edits() {
		return uuid.Nil, nil
	}
	value, err := readEditedValue(c.ValueFile)
	if err != nil {
		return uuid.Nil, err
	}
	edit := recovery.RecordEdit{Key: c.Key, Value: value, Headers: c.Header, Reason: c.Decision.Reason, Scope: c.Decision.body().Scope}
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
