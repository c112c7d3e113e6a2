package cli

import (
	"bufio"
	"context"
	"encoding/json"
	"fmt"
	"os"
	"time"

	"github.com/schollz/progressbar/v3"

	"github.com/vigil-health/vigil/internal/clinical"
	"github.com/vigil-health/vigil/internal/format/files"
	"github.com/vigil-health/vigil/internal/policy"
	"github.com/vigil-health/vigil/internal/web/importer"
)

type importCommand struct {
	Remote  remote  `embed:""`
	Live    bool    `help:"Treat the readings as live, so that they can page. Otherwise they are history."`
	DryRun  bool    `help:"Print each reading as a line of JSON, and send nothing."`
	Ward    string  `default:"Imported" help:"Ward of the stays that the import opens."`
	Config  string  `type:"path" placeholder:"FILE" help:"For --dry-run: the policy that has the hospital's own measures. An import goes by the one in force."`
	Sources sources `embed:""`
}

// loadPolicy gives the policy by whose measures the files are read. A dry run needs no server.
func (c *importCommand) loadPolicy() (*policy.Policy, error) {
	if !c.DryRun {
		return c.Remote.policy(context.Background())
	}
	if c.Config != "" || c.Remote.Token == "" {
		return policy.Load(c.Config)
	}
	const patience = 5 * time.Second
	ctx, cancel := context.WithTimeout(context.Background(), patience)
	defer cancel()
	inForce, err := c.Remote.policy(ctx)
	if err != nil {
		fmt.Fprintf(os.Stderr, "note: only the built-in measures are read, unless --config names a policy: %v\n", err)
		return policy.Default(), nil
	}
	return inForce, nil
}

func (c *importCommand) Run() error {
	hospital, err := c.loadPolicy()
	if err != nil {
		return err
	}
	hospital.Catalogue().Use()
	collection, err := c.Sources.read(time.Now().Add(clinical.ClockSkew), c.Live)
	if err != nil {
		return err
	}
	if c.DryRun {
		if err := printReadings(collection); err != nil {
			return err
		}
		return incomplete(collection)
	}
	vigil, err := c.Remote.client()
	if err != nil {
		return err
	}
	// Only now, so that a signal cuts the reading of a large file short.
	ctx := untilSignal()
	started := time.Now()
	bar := progressbar.NewOptions(collection.Count(), progressbar.OptionSetWriter(os.Stderr), progressbar.OptionSetDescription("Importing"),
		progressbar.OptionShowCount(), progressbar.OptionThrottle(200*time.Millisecond), progressbar.OptionClearOnFinish())
	sender := importer.Importer{
		Client: vigil, Live: c.Live, Ward: c.Ward,
		Progress: func(sent int) { _ = bar.Add(sent) },
		Note:     func(note string) { fmt.Fprintln(os.Stderr, "note:", note) },
	}
	summary, err := sender.Send(ctx, collection.Patients)
	_ = bar.Finish() // the bar is decoration
	fmt.Printf("Imported %d readings for %d patients (%d new stays) from %d files in %s: "+
		"%d were already there, %d are implausible and not scored, %d could not be read.\n",
		summary.Accepted, summary.Patients, summary.NewStays, len(c.Sources.Files), time.Since(started).Round(100*time.Millisecond),
		summary.Duplicates, summary.Implausible, collection.Rejections.Total())
	if summary.Held > 0 {
		fmt.Printf("Sent %d results that may be critical in their sender's words; the ward is paged once about each that is.\n", summary.Held)
	}
	if err != nil {
		return err
	}
	return incomplete(collection)
}

type dryRunLine struct {
	Patient     string              `json:"patient"`
	Authority   string              `json:"authority,omitempty"`
	Visit       string              `json:"visit,omitempty"`
	Measure     clinical.Measure    `json:"measure"`
	Value       clinical.Value      `json:"value"`
	Comparator  clinical.Comparator `json:"comparator,omitempty"`
	Unit        clinical.Unit       `json:"unit"`
	EffectiveAt time.Time           `json:"effective_at"`
	Flag        clinical.Flag       `json:"flag,omitempty"`
	Source      clinical.Source     `json:"source"`
	BirthDate   string              `json:"birth_date,omitempty"`
	Pregnant    bool                `json:"pregnant,omitempty"`
	GaveBirthAt time.Time           `json:"gave_birth_at,omitzero"`
}

func printReadings(collection *files.Collection) error {
	out := bufio.NewWriter(os.Stdout)
	lines := json.NewEncoder(out)
	lines.SetEscapeHTML(false)
	for _, patient := range collection.Patients {
		var born string
		if patient.BirthDate != nil {
			born = patient.BirthDate.Format(time.DateOnly)
		}
		for r := range patient.Readings() {
			line := dryRunLine{
				Patient: patient.MRN, Authority: patient.Authority, Visit: patient.Visit,
				Measure: r.Measure, Value: r.Value, Comparator: r.Comparator, Unit: r.Unit(), EffectiveAt: r.At, Flag: r.Flag, Source: r.Source,
				BirthDate: born, Pregnant: patient.Pregnant, GaveBirthAt: patient.GaveBirthAt,
			}
			if err := lines.Encode(line); err != nil {
				return err
			}
		}
	}
	return out.Flush()
}
