package cli

import (
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"slices"
	"time"

	"github.com/vigil-health/vigil/internal/format/files"
	"github.com/vigil-health/vigil/internal/monitor/backtest"
	"github.com/vigil-health/vigil/internal/monitor/backtest/report"
)

type backtestCommand struct {
	Config        []string       `sep:"none" placeholder:"FILE" help:"A policy to try, in YAML, or the word defaults. Repeat it to compare several. With none, the defaults."`
	Sweep         backtest.Sweep `placeholder:"KEY=VALUES" help:"Also try each policy with other values of one key, listed as 6,7,9 or as a range, 120..160:10. In braces, they are part of a longer value."`
	Outcome       string         `placeholder:"NAME" help:"What the pages should come before: a column of the readings, or a file of patients and times."`
	OutcomeColumn string         `placeholder:"NAME" help:"The column of a file of outcomes that has the time, or a yes or a no."`
	OutcomeOffset *time.Duration `placeholder:"SPAN" help:"Add this to an outcome's time to make its onset. It is 6h for physionet2019's SepsisLabel, and otherwise 0."`
	Window        time.Duration  `default:"12h" help:"How long before the onset a page counts as a warning of it."`
	Pages         string         `placeholder:"FILE" help:"Write CSV with a row for each page."`
	Report        string         `placeholder:"FILE" help:"Write a report as one page of HTML."`
	JSON          bool           `help:"Print a JSON list, with the figures of each policy."`
	History       history        `embed:""`
}

// backtestGCPercent collects later than Go would. The rules make much garbage, and keep little.
const backtestGCPercent = 200

func (c *backtestCommand) Run() error {
	collectAt(backtestGCPercent)
	if err := c.checkOutputs(); err != nil {
		return err
	}
	trials, catalogue, err := backtest.LoadTrials(c.Config, c.Sweep)
	if err != nil {
		return err
	}
	catalogue.Use()
	profile, err := c.History.profile()
	if err != nil {
		return err
	}
	outcome, err := c.askForOutcome(profile)
	if err != nil {
		return err
	}
	collection, err := c.History.Sources.readAs(profile, time.Time{})
	if err != nil {
		return err
	}
	if collection.Count() == 0 {
		return errors.New("the files gave no readings to replay")
	}
	results, err := c.run(backtest.Study{Trials: trials, Outcome: outcome}, collection)
	if err != nil {
		return err
	}
	err = c.tell(report.Report{
		Results: results, About: profile.About, Version: currentVersion(),
		Unread: collection.Rejections.Total(), Unmatched: collection.UnmatchedOutcomes,
	})
	if err != nil {
		return err
	}
	return incomplete(collection)
}

// askForOutcome has the profile read it. It gives nil if there is none.
func (c *backtestCommand) askForOutcome(profile *files.Profile) (*backtest.Outcome, error) {
	switch {
	case c.Window <= 0:
		return nil, errors.New("--window must be longer than 0, as 12h is")
	case c.Outcome == "" && (c.OutcomeColumn != "" || c.OutcomeOffset != nil):
		return nil, errors.New("--outcome-column and --outcome-offset need an --outcome")
	case c.Outcome == "":
		return nil, nil
	case isFile(c.Outcome):
		profile.Outcome = files.OutcomeSource{File: c.Outcome, Column: c.OutcomeColumn}
	case c.OutcomeColumn != "":
		return nil, fmt.Errorf("--outcome-column is for a file of outcomes, and there is no file %q", c.Outcome)
	default:
		profile.Outcome = files.OutcomeSource{Column: c.Outcome}
	}
	outcome := &backtest.Outcome{Name: c.Outcome, Offset: profile.OutcomeOffset(), Window: c.Window}
	if c.OutcomeOffset != nil {
		outcome.Offset = *c.OutcomeOffset
	}
	return outcome, nil
}

func isFile(path string) bool {
	info, err := os.Stat(path)
	return err == nil && !info.IsDir()
}

// checkOutputs comes before the long wait.
func (c *backtestCommand) checkOutputs() error {
	if c.Pages != "" && filepath.Clean(c.Pages) == filepath.Clean(c.Report) {
		return errors.New("--pages and --report need a file each")
	}
	inputs := slices.Concat(c.History.Sources.Files, c.Config, []string{c.Outcome, c.History.Sources.Profile})
	for _, path := range []string{c.Pages, c.Report} {
		if path == "" {
			continue
		}
		if _, err := os.Stat(filepath.Dir(path)); err != nil {
			return fmt.Errorf("cannot write %s: %w", path, err)
		}
		output, err := os.Stat(path)
		if err != nil {
			continue
		}
		if output.IsDir() {
			return fmt.Errorf("cannot write %s: it is a folder", path)
		}
		for _, other := range inputs {
			if input, err := os.Stat(other); err == nil && os.SameFile(input, output) {
				return fmt.Errorf("%s is one of the files to read, and would be overwritten", path)
			}
		}
	}
	return nil
}

func (c *backtestCommand) run(study backtest.Study, collection *files.Collection) (results []backtest.Result, err error) {
	stays := backtest.StaysOf(collection, c.History.Ward)
	if c.Pages == "" {
		return study.Run(stays)
	}
	err = writePrivately(c.Pages, func(out io.Writer) error {
		study.Pages = out
		results, err = study.Run(stays)
		return err
	})
	return results, err
}

// writePrivately makes a file that only its owner can read.
func writePrivately(path string, write func(io.Writer) error) error {
	file, err := os.OpenFile(path, os.O_WRONLY|os.O_CREATE|os.O_TRUNC, 0o600)
	if err != nil {
		return err
	}
	return errors.Join(write(file), file.Close())
}

func (c *backtestCommand) tell(findings report.Report) error {
	if c.Report != "" {
		if err := writePrivately(c.Report, findings.WriteHTML); err != nil {
			return err
		}
	}
	if !c.JSON {
		_, err := fmt.Print(findings.Text())
		return err
	}
	for _, caution := range findings.Cautions() {
		fmt.Fprintln(os.Stderr, "note:", caution)
	}
	encoder := json.NewEncoder(os.Stdout)
	encoder.SetIndent("", "  ")
	return encoder.Encode(findings.Results)
}
