package backtest

import (
	"bufio"
	"bytes"
	"encoding/csv"
	"io"
	"iter"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/vigil-health/vigil/internal/clinical"
	"github.com/vigil-health/vigil/internal/clinical/rules"
	"github.com/vigil-health/vigil/internal/inorder"
)

// Scores gives each score's history, oldest first.
func (s Stay) Scores(policy *rules.Policy) map[clinical.ScoreName][]*clinical.Score {
	histories := map[clinical.ScoreName][]*clinical.Score{}
	for scores := range s.scores(scoreKeepers(policy), func(whole *clinical.Score) *clinical.Score { return whole }) {
		for _, score := range scores {
			histories[score.Name] = append(histories[score.Name], score)
		}
	}
	return histories
}

func scoreKeepers(policy *rules.Policy) []rules.Scorer {
	return slices.DeleteFunc(rules.Scorers(policy), func(scorer rules.Scorer) bool { return len(scorer.Scores) == 0 })
}

// withoutParts lets go of the readings that a score cites, which can be a whole day's urine.
func withoutParts(score *clinical.Score) *clinical.Score {
	brief := *score
	brief.Parts = nil
	return &brief
}

// scores gives what is kept of those of each stretch, oldest first.
func (s Stay) scores(scorers []rules.Scorer, keep func(*clinical.Score) *clinical.Score) iter.Seq[[]*clinical.Score] {
	return func(yield func([]*clinical.Score) bool) {
		stay := s.replay(scorers)
		for stretch := range s.stretches() {
			byScorer := make([][]*clinical.Score, len(scorers))
			stay.advance(stretch, func(scorer int, assessment rules.Assessment) {
				for score := range assessment.Scores() {
					byScorer[scorer] = append(byScorer[scorer], keep(score))
				}
			})
			scores := slices.Concat(byScorer...)
			slices.SortFunc(scores, func(a, b *clinical.Score) int { return a.At.Compare(b.At) })
			if !yield(scores) {
				return
			}
		}
	}
}

// scoreColumns has the first in a fixed order, and then those of every other score.
func scoreColumns() []string {
	columns := []string{
		"patient", "time", "news2", "qsofa", "gcs", "sofa", "news2_risk",
		"news2_complete", "qsofa_complete", "gcs_complete", "sofa_complete", "news2_missing", "qsofa_missing", "gcs_missing", "sofa_missing",
		"primary",
	}
	for _, score := range rules.ScoreNames() {
		if name := string(score); !slices.Contains(columns[2:6], name) {
			columns = append(columns, name, name+"_risk", name+"_complete", name+"_missing")
		}
	}
	return columns
}

// row is one line of the CSV.
type row struct {
	columns, cells []string
}

// set takes the last column of a name, so that a score which is called "time" does not displace the time.
func (r row) set(column, value string) {
	for i, name := range slices.Backward(r.columns) {
		if name == column {
			r.cells[i] = value
			return
		}
	}
}

func (r row) add(score *clinical.Score, policy *rules.Policy) {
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
	if !policy.IsBeside(score.Name) {
		r.set("primary", name)
		r.set("news2_risk", string(clinical.RiskUnscored)) // unless it is NEWS2, whose own follows
	}
	r.set(name+"_risk", asText(string(score.Risk)))
}

// WriteScores writes CSV with a row for each time at which a stay was scored, as the rows become ready.
// A score's cells are blank at a time that brought none of its inputs.
func WriteScores(out io.Writer, policy *rules.Policy, stays iter.Seq[Stay]) error {
	scorers := scoreKeepers(policy)
	header := scoreColumns()
	buffered := bufio.NewWriterSize(out, 64<<10)
	if err := csv.NewWriter(buffered).WriteAll([][]string{header}); err != nil {
		return err
	}
	for text := range inorder.Flatten(stays, func(stay Stay) iter.Seq[[]byte] { return stay.csv(header, scorers) }) {
		if _, err := buffered.Write(text); err != nil {
			return err
		}
	}
	return buffered.Flush()
}

// csv gives the rows of each stretch.
func (s Stay) csv(header []string, scorers []rules.Scorer) iter.Seq[[]byte] {
	return func(yield func([]byte) bool) {
		line := row{columns: header, cells: make([]string, len(header))}
		for scores := range s.scores(scorers, withoutParts) {
			var text bytes.Buffer
			table := csv.NewWriter(&text)
			for i, score := range scores {
				line.add(score, scorers[0].Policy)
				if i+1 < len(scores) && scores[i+1].At.Equal(score.At) {
					continue
				}
				line.cells[0] = asText(s.Name)
				line.cells[1] = score.At.Format(time.RFC3339Nano)
				_ = table.Write(line.cells) // a buffer cannot fail
				clear(line.cells)
			}
			table.Flush()
			if !yield(text.Bytes()) {
				return
			}
		}
	}
}

// asText keeps a spreadsheet from running a cell as a formula.
func asText(cell string) string {
	if strings.IndexAny(cell, "=+-@\t\r") == 0 {
		return "'" + cell
	}
	return cell
}
