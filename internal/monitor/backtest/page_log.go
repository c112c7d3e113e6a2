package backtest

import (
	"encoding/csv"
	"io"
	"strconv"
	"strings"
	"time"
)

// pageLog writes nothing if it has no table.
type pageLog struct {
	table      *csv.Writer
	hasOutcome bool
}

func newPageLog(out io.Writer, hasOutcome bool) pageLog {
	if out == nil {
		return pageLog{}
	}
	table := csv.NewWriter(out)
	header := []string{"policy", "patient", "visit", "time", "ward", "rule", "severity", "reason", "rules", "summary", "onset", "hours_before_onset", "timing"}
	_ = table.Write(header) // it is only buffered, and flush reports any failure
	return pageLog{table, hasOutcome}
}

func (l pageLog) write(policy string, stay Stay, pages []Page, onset onset) error {
	if l.table == nil {
		return nil
	}
	for _, page := range pages {
		rules := make([]string, len(page.Rules))
		for i, rule := range page.Rules {
			rules[i] = string(rule)
		}
		var onsetAt, hoursBefore, timing string
		if onset.happened() {
			onsetAt = onset.at.UTC().Format(time.RFC3339Nano)
			hoursBefore = strconv.FormatFloat(onset.at.Sub(page.At).Hours(), 'f', 2, 64)
		}
		if l.hasOutcome {
			timing = string(onset.timingOf(page))
		}
		err := l.table.Write([]string{
			asText(policy), asText(stay.Name), asText(stay.Visit), page.At.UTC().Format(time.RFC3339Nano), asText(page.Ward),
			rules[0], string(page.Severity), string(page.Reason), strings.Join(rules, " "), asText(page.Summary), onsetAt, hoursBefore, timing,
		})
		if err != nil {
			return err
		}
	}
	return nil
}

func (l pageLog) flush() error {
	if l.table == nil {
		return nil
	}
	l.table.Flush()
	return l.table.Error()
}
