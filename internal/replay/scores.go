// Package replay runs whole stays through the rules without a server.
package replay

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
	Readings  []*clinical.Reading
}

// patient takes the stay to have begun at its first reading, as an import does.
func (s Stay) patient() *clinical.Patient {
	patient := &clinical.Patient{BirthDate: s.BirthDate}
	if len(s.Readings) > 0 {
		patient.AdmittedAt = s.Readings[0].At
	}
	return patient
}

// Scores gives each score's history, oldest first.
func (s Stay) Scores(policy *rules.Policy) map[clinical.ScoreName][]*clinical.Score {
	histories := map[clinical.ScoreName][]*clinical.Score{}
	for _, scorer := range rules.Scorers(policy) {
		if scorer.Score == "" {
			continue
		}
		for _, assessment := range scorer.Replay(s.patient(), s.Readings) {
			if assessment.Score != nil {
				histories[scorer.Score] = append(histories[scorer.Score], assessment.Score)
			}
		}
	}
	return histories
}

var header = []string{
	"patient", "time", "news2", "qsofa", "gcs", "sofa", "news2_risk",
	"news2_complete", "qsofa_complete", "gcs_complete", "sofa_complete", "news2_missing", "qsofa_missing", "gcs_missing", "sofa_missing",
}

// WriteScores writes CSV with a row for each time at which a stay was scored.
// A score's cells are blank at a time that brought none of its inputs.
func WriteScores(out io.Writer, policy *rules.Policy, stays []Stay) error {
	const totals, risk, complete, missing = 2, 6, 7, 11
	table := csv.NewWriter(out)
	if err := table.Write(header); err != nil {
		return err
	}
	for _, stay := range stays {
		rows, histories := map[time.Time][]string{}, stay.Scores(policy)
		for i, name := range clinical.ScoreNames {
			for _, score := range histories[name] {
				row := rows[score.At]
				if row == nil {
					row = make([]string, len(header))
					row[0], row[1], rows[score.At] = asText(stay.Name), score.At.Format(time.RFC3339Nano), row
				}
				if score.Total != nil {
					row[totals+i] = strconv.Itoa(*score.Total)
				}
				row[risk] += string(score.Risk)
				row[complete+i] = strconv.FormatBool(score.Complete)
				for _, part := range score.Missing {
					row[missing+i] = strings.TrimSpace(row[missing+i] + " " + string(part))
				}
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
