package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/url"
	"os"
	"path/filepath"
	"strings"
	"text/tabwriter"
	"time"

	"github.com/google/uuid"

	"github.com/vigil-health/vigil/internal/platform/ticker"
	"github.com/vigil-health/vigil/internal/reporting/facility"
	"github.com/vigil-health/vigil/internal/reporting/payload"
	"github.com/vigil-health/vigil/internal/reporting/state"
	"github.com/vigil-health/vigil/internal/web"
	"github.com/vigil-health/vigil/internal/web/client"
	"github.com/vigil-health/vigil/internal/web/reportapi"
)

type reportsCommand struct {
	Remote  remote         `embed:""`
	Request reportsRequest `cmd:"" help:"Ask for a report, and follow it to its end."`
	Follow  reportsFollow  `cmd:"" help:"Follow a report to its end, and print its results."`
	Fetch   reportsFetch   `cmd:"" help:"Save a report's files."`
	List    reportsList    `cmd:"" help:"List the latest reports."`
}

// ProvideClient is how kong gives each Run its client.
func (c *reportsCommand) ProvideClient() (client.Client, error) { return c.Remote.client() }

type reportsRequest struct {
	Facility   string    `help:"Its id. Needed if there are several."`
	Start      string    `placeholder:"DATE" help:"The first day (default: 30 days ago)."`
	End        string    `placeholder:"DATE" help:"The last day (default: until now)."`
	Patient    []string  `placeholder:"ID" help:"FHIR ids, in place of the census."`
	Regenerate uuid.UUID `placeholder:"REPORT" help:"Evaluate a finished report's stored data again."`
	NoSubmit   bool      `help:"Build the files, and send nothing."`
	NoWait     bool      `help:"Print the report's id, and do not follow it."`
}

func (c *reportsRequest) Run(ctx context.Context, vigil client.Client) (err error) {
	request := reportapi.ReportRequest{
		FacilityID: c.Facility, Start: c.Start, End: c.End, PatientIDs: c.Patient, Regenerate: c.Regenerate, Bypass: c.NoSubmit,
	}
	if c.Regenerate == uuid.Nil {
		now := time.Now()
		request.Measures = []string{facility.DefaultMeasure}
		request.Start = cmp.Or(c.Start, now.AddDate(0, 0, -30).Format(time.DateOnly))
		request.End = cmp.Or(c.End, now.Format(time.RFC3339))
		request.FacilityID, err = c.facility(ctx, vigil)
		if err != nil {
			return err
		}
	}
	report, err := client.Call[reportapi.Report](ctx, vigil, "POST /reports", request)
	if err != nil {
		return err
	}
	fmt.Println(report.ID)
	if c.NoWait {
		return nil
	}
	return followReport(ctx, vigil, report.ID)
}

func (c *reportsRequest) facility(ctx context.Context, vigil client.Client) (string, error) {
	if c.Facility != "" {
		return c.Facility, nil
	}
	all, err := client.All[facility.Facility](ctx, vigil, "/facilities")
	if err != nil {
		return "", err
	}
	if len(all) != 1 {
		return "", fmt.Errorf("there are %d facilities; name one with --facility", len(all))
	}
	return all[0].ID, nil
}

type reportsFollow struct {
	ID uuid.UUID `arg:""`
}

func (c *reportsFollow) Run(ctx context.Context, vigil client.Client) error {
	return followReport(ctx, vigil, c.ID)
}

func followReport(ctx context.Context, vigil client.Client, id uuid.UUID) error {
	var shown string
	for {
		report, err := client.Get[reportapi.Report](ctx, vigil, "/reports/"+id.String())
		if err != nil {
			return err
		}
		evaluated := report.Patients - report.Entries[state.PendingEvaluation]
		progress := fmt.Sprintf("%s: %d of %d patients evaluated", report.Status, evaluated, report.Patients)
		for _, awaited := range report.WaitingFor {
			progress += "\n  waiting for " + awaited
		}
		if progress != shown {
			fmt.Fprintln(os.Stderr, progress)
			shown = progress
		}
		if report.Status.Final() {
			return printResults(report)
		}
		if !ticker.Sleep(ctx, time.Second) {
			return ctx.Err()
		}
	}
}

func printResults(report reportapi.Report) error {
	if report.Status == state.Abandoned {
		return errors.New("the report was abandoned: an operator discarded one of its steps")
	}
	c := report.Counts
	_, err := fmt.Printf(`CDC Adult Sepsis Events (2018 definition), %s: %s
  Adult stays      %d, of which %d ended in the period
  Community onset  %d, of which %d died or went to a hospice
  Hospital onset   %d, of which %d died or went to a hospice
  Excluded         %d patients
  Files            %s
`, report.FacilityID, report.Status, c.Stays, c.Ended, c.CommunityOnset, c.CommunityDeaths, c.HospitalOnset, c.HospitalDeaths,
		report.Entries[state.Excluded], report.Folder)
	return err
}

type reportsFetch struct {
	ID uuid.UUID `arg:""`
	To string    `type:"path" default:"." placeholder:"DIR" help:"Where to make the report's folder."`
}

func (c *reportsFetch) Run(ctx context.Context, vigil client.Client) error {
	path := "/reports/" + c.ID.String()
	report, err := client.Get[reportapi.Report](ctx, vigil, path)
	if err != nil {
		return err
	}
	entries, err := client.All[reportapi.Entry](ctx, vigil, path+"/entries")
	if err != nil {
		return err
	}
	folder := filepath.Join(c.To, filepath.Base(report.Folder))
	for _, entry := range append([]reportapi.Entry{{File: payload.ManifestName}}, entries...) {
		if entry.File == "" {
			continue
		}
		source := path + "/files/" + url.PathEscape(entry.File)
		if err := saveReportFile(ctx, vigil, source, filepath.Join(folder, filepath.Base(entry.File))); err != nil {
			return fmt.Errorf("%s: %w", entry.File, err)
		}
	}
	_, err = fmt.Println(folder)
	return err
}

func saveReportFile(ctx context.Context, vigil client.Client, source, target string) error {
	content, err := vigil.Download(ctx, source)
	if err != nil {
		return err
	}
	if err := os.MkdirAll(filepath.Dir(target), 0o700); err != nil {
		return err
	}
	return os.WriteFile(target, content, 0o600)
}

type reportsList struct{}

func (reportsList) Run(ctx context.Context, vigil client.Client) error {
	reports, err := client.Get[web.List[reportapi.Heading]](ctx, vigil, "/reports")
	if err != nil {
		return err
	}
	table := tabwriter.NewWriter(os.Stdout, 0, 0, 2, ' ', 0)
	fmt.Fprintln(table, "ID\tFACILITY\tFREQUENCY\tSTART\tEND\tSTATUS\tWAITING FOR")
	for _, r := range reports.Items {
		fmt.Fprintf(table, "%s\t%s\t%s\t%s\t%s\t%s\t%s\n",
			r.ID, r.FacilityID, r.Frequency, r.Start.Format(time.RFC3339), r.End.Format(time.RFC3339), r.Status, strings.Join(r.WaitingFor, "; "))
	}
	return table.Flush()
}
