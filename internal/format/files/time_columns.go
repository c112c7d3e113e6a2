package files

import (
	"cmp"
	"errors"
	"regexp"
	"slices"
	"strings"
)

// timeRank is how near a column's time is likely to be to that of the observation. The lowest is best.
type timeRank int

const (
	rankNamed timeRank = iota
	rankObserved
	// rankPlain is a column that is called only Time or Date.
	rankPlain
	// rankRecorded is in some systems when it was observed, and in others when it was typed.
	rankRecorded
	// rankStamped is a bare Timestamp, which forms add when they are submitted.
	rankStamped
	rankEntered
)

// timeRanks is by the word that says what happened at the time.
var timeRanks = func() map[string]timeRank {
	ranks := map[string]timeRank{"": rankPlain}
	for rank, words := range map[timeRank]string{
		rankObserved: `effective observed observation observations obs measured measurement taken collected collection collect drawn draw
			specimen sample sampled sampling reading vitals vital vitalsigns assessed assessment performed event eventend clinical chart`,
		rankRecorded: `recorded record recording charted charting test`,
		rankEntered: `stored store entered entry documented documentation filed saved created submitted submission completion completed start
			result resulted report reported issued verified validated authorised authorized received`,
	} {
		for word := range strings.FieldsSeq(words) {
			ranks[word] = rank
		}
	}
	return ranks
}()

var (
	// timeKinds are the words that make a header that of a time, with the fullest first.
	timeKinds = strings.Fields(`dateandtime datetime timeanddate timedate dttm timestamp time when at ts dt date`)
	// timeSubjects may come before what happened, as in "Specimen received".
	timeSubjects = strings.Fields(`observations observation obs specimen sample lab vitals reading measurement result form`)
	formatHints  = strings.Fields(`local 24h 24hr 24hour hhmm ddmmyyyy mmddyyyy yyyymmdd`)
)

// timeContent is what a column's cells are seen to hold.
type timeContent int

const (
	holdsNothing timeContent = iota
	holdsOther
	holdsClocks
	holdsDates
)

// timeColumn is one whose name says that it holds a time or a date.
type timeColumn struct {
	index int
	// event is the name without its kind, so that "Result date" goes with "Result time".
	event         string
	kind          int
	rank          timeRank
	isDate, inUTC bool
	content       timeContent
}

// findTimeColumns lists them best first.
func findTimeColumns(header []string, profile *Profile) (columns []timeColumn) {
	if profile.isAtAnchor() {
		return nil
	}
	times := columnsNamed(header, profile.Time.folded())
	dates := columnsNamed(header, profile.Date.folded())
	_, unit := profile.anchor()
	for _, index := range times {
		columns = append(columns, timeColumn{index: index})
	}
	for _, index := range dates {
		columns = append(columns, timeColumn{index: index, isDate: true})
	}
	for i, name := range header {
		column, isTime := parseTimeName(name)
		column.index = i
		switch {
		case !isTime, slices.Contains(times, i), slices.Contains(dates, i):
		case column.isDate && (profile.Date.Column != "" || unit != 0):
		case !column.isDate && profile.Time.Column != "":
		default:
			columns = append(columns, column)
		}
	}
	slices.SortStableFunc(columns, func(a, b timeColumn) int { return cmp.Or(cmp.Compare(a.rank, b.rank), cmp.Compare(a.kind, b.kind)) })
	return columns
}

// timeQuestion is a form's, folded: "When were the observations taken?"
var timeQuestion = regexp.MustCompile(`^(?:when|(?:at)?whattime)(?:was|were)(?:the|this|these|it|they)?` +
	`(?:observations?|obs|vitals|vitalsigns|readings?|measurements?|sample|specimen)?(taken|measured|observed|collected|drawn|recorded)$`)

// parseTimeName reads a folded header such as "Time of observation", "collected_at" or "Date (UTC)".
func parseTimeName(name string) (column timeColumn, isTime bool) {
	name = timeQuestion.ReplaceAllString(name, "${1}time")
	name, column.inUTC = strings.CutSuffix(name, "utc")
	for _, hint := range formatHints {
		name = strings.TrimSuffix(name, hint)
	}
	if slices.Contains([]string{"collected", "taken", "drawn"}, name) {
		name += "at"
	}
	for i, kind := range timeKinds {
		isWord := len(kind) > len("at")
		event, found := strings.CutSuffix(name, kind)
		if !found && isWord {
			event, found = strings.CutPrefix(name, kind)
			event = strings.TrimPrefix(event, "of")
		}
		if !found {
			continue
		}
		rank, isKnown := rankOfEvent(event)
		if !isKnown || event == "" && !isWord {
			continue
		}
		if name == "timestamp" {
			event = name
			rank = rankStamped
		}
		column.event = event
		column.kind = i
		column.rank = rank
		column.isDate = kind == "date"
		return column, true
	}
	return column, false
}

func rankOfEvent(event string) (timeRank, bool) {
	if rank, isKnown := timeRanks[event]; isKnown {
		return rank, true
	}
	for _, subject := range timeSubjects {
		rest, found := strings.CutPrefix(event, subject)
		if rank, isKnown := timeRanks[rest]; found && isKnown {
			return rank, true
		}
	}
	return 0, false
}

func (c *timeColumn) observe(r row) {
	cell := r.filled(c.index)
	if cell == "" || c.content == holdsDates {
		return
	}
	style := timeStyle{note: func(string) {}}
	_, err := style.parse("", cell)
	rest, clock := cutClock(cell)
	isCount := isDigits(cell) && len(cell) != len("0800")
	switch {
	case timeOfDay(rest, clock) != nil && !isCount:
		c.content = holdsClocks
	case !errors.Is(err, errNotATime):
		c.content = holdsDates
	default:
		c.content = max(c.content, holdsOther)
	}
}
