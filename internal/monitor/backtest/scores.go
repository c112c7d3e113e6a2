// Package backtest runs whole stays through the rules without a server.
package backtest

import (
	"encoding/csv"
	"io"
	"maps"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/vigil-health/vigil/internal/clinical"
	"github.com/vigil-health/vigil/internal/clinical/rules"
)

// Stay is one patient's readings, in time order, each once.
type Stay struct {
	Name      string
	BirthDate *time.Time
	// Settings hold throughout.
	Settings clinical.Settings
	Readings []*clinical.Reading
}

// patient takes the stay to have begun at its first reading, as an import does.
func (s Stay) patient() *clinical.Patient {
	patient := &clinical.Patient{BirthDate: s.BirthDate, Settings: []clinical.DatedSettings{{Settings: s.Settings}}}
	if len(s.Readings) > 0 {
		patient.AdmittedAt = s.Readings[0].At
	}
	return patient
}

func (s Stay) end() time.Time {
	if len(s.Readings) == 0 {
		return time.Time{}
	}
	return s.Readings[len(s.Readings)-1].At
}

// Scores gives each score's history, oldest first.
func (s Stay) Scores(policy *rules.Policy) map[clinical.ScoreName][]*clinical.Score {
	histories := map[clinical.ScoreName][]*clinical.Score{}
	for _, scorer := range rules.Scorers(policy) {
		if len(scorer.Scores) == 0 {
			continue
		}
		for _, assessment := range scorer.Replay(s.patient(), s.Readings) {
			if score := assessment.Score; score != nil {
				histories[score.Name] = append(histories[score.Name], score)
			}
		}
	}
	return histories
}

// header has the first columns in a fixed order, and then those of every other score.
var header = func() []string {
	columns := []string{
		"patient", "time", "news2", "qsofa", "gcs", "sofa", "news2_risk",
		"news2_complete", "qsofa_complete", "gcs_complete", "sofa_complete", "news2_missing", "qsofa_missing", "gcs_missing", "sofa_missing",
		"primary",
	}
	for _, score := range rules.ScoreNames {
		if name := string(score); !slices.Contains(columns, name) {
			columns = append(columns, name, name+"_risk", name+"_complete", name+"_missing")
		}
	}
	return columns
}()

// row is one line of the CSV.
type row []string

func (r row) set(column, value string) { r[slices.Index(header, column)] = value }

func (r row) add(score *clinical.Score) {
	name := string(score.Name)
	if score.Total != nil {
		r.set(name, strconv.Itoa(*score.Total))
	}
	r.set(name+"_complete", strconv.FormatBool(score.Complete))
	missing := make([]string, len(score.Missing))
	for i, part := range score.Missing {
		missing[i] = string(part)
	}
	r.set(name+"_missing", strings.Join(missing, " "))

	if score.Name.Table() == nil {
		return
	}
	r.set("primary", name)
	r.set("news2_risk", string(clinical.RiskUnscored)) // unless it is NEWS2, whose own follows
	r.set(name+"_risk", string(score.Risk))
}

// WriteScores writes CSV with a row for each time at which a stay was scored.
// A score's cells are blank at a time that brought none of its inputs.
func WriteScores(out io.Writer, policy *rules.Policy, stays []Stay) error {
	table := csv.NewWriter(out)
	if err := table.Write(header); err != nil {
		return err
	}
	for _, stay := range stays {
		rows := map[time.Time]row{}
		for _, history := range stay.Scores(policy) {
			for _, score := range history {
				if rows[score.At] == nil {
					rows[score.At] = make(row, len(header))
					rows[score.At].set("patient", asText(stay.Name))
					rows[score.At].set("time", score.At.Format(time.RFC3339Nano))
				}
				rows[score.At].add(score)
			}
		}
		for _, at := range slices.SortedFunc(maps.Keys(rows), time.Time.Compare) {
			if err := table.Write(rows[at]); err != nil {
				return err
			}
		}
	}
	table.Flush()
	return table.Error()
}

// asText keeps a spreadsheet from running a cell as a formula.
func asText(cell string) string {
	if strings.IndexAny(cell, "=+-@\t\r") == 0 {
		return "'" + cell
	}
	return cell
}
