package files

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/vigil-health/vigil/internal/clinical"
	"github.com/vigil-health/vigil/internal/problem"
)

// place is a file and, where known, a line of it.
type place struct {
	file string
	line int
}

func (p place) String() string {
	if p.line == 0 {
		return p.file
	}
	return fmt.Sprintf("%s:%d", p.file, p.line)
}

// Remark is one thing to tell the user, however often it happened.
type Remark struct {
	Cause string
	Count int

	places []place
}

// Remarks are in order of first occurrence.
type Remarks []*Remark

const (
	maxRemarks   = 200
	placesNamed  = 3
	longestCause = 4000
	maxKinds     = 200
)

func (r *Remarks) add(where place, cause string) {
	if len(cause) > longestCause {
		cause = fmt.Sprintf("%.*s…", longestCause, cause)
	}
	find := func() int { return slices.IndexFunc(*r, func(known *Remark) bool { return known.Cause == cause }) }
	found := find()
	if found < 0 && len(*r) >= maxRemarks {
		cause = fmt.Sprintf("causes beyond the first %d are counted here together", maxRemarks)
		found = find()
	}
	if found < 0 {
		found = len(*r)
		*r = append(*r, &Remark{Cause: cause})
	}
	remark := (*r)[found]
	remark.Count++
	if len(remark.places) < placesNamed && !slices.Contains(remark.places, where) {
		remark.places = append(remark.places, where)
	}
}

// Total counts every occurrence.
func (r Remarks) Total() (total int) {
	for _, remark := range r {
		total += remark.Count
	}
	return total
}

// String starts with the first place, in the form that editors can follow.
func (r *Remark) String() string {
	text := r.Cause
	if first := r.places[0].String(); first != "" {
		text = first + ": " + text
	}
	if strings.ContainsRune(r.Cause, utf8.RuneError) {
		text += "; if the file is not UTF-8, name its encoding, as in --encoding=windows-1252"
	}
	if r.Count == 1 {
		return text
	}
	text += fmt.Sprintf(" (%d times", r.Count)
	for i, other := range r.places[1:] {
		where := other.String()
		if other.file == r.places[0].file {
			where = fmt.Sprint("line ", other.line)
		}
		text += [...]string{"; next at ", ", "}[min(i, 1)] + where
	}
	return text + ")"
}

func (c *Collection) note(cause string) { c.Notes.add(c.here, cause) }

func (c *Collection) reject(err error) Outcome {
	c.Rejections.add(c.here, err.Error())
	return Unreadable
}

func (c *Collection) noteUnmapped(code, label string) {
	if label != "" {
		label = fmt.Sprintf(" (%.60s)", label)
	}
	c.note(fmt.Sprintf("%.100q%s is not mapped to a measure; a profile's codes can map it", code, label))
}

const notInForce = "a result that was cancelled or replaced is not taken; a copy that Vigil already has is not withdrawn"

// explain words a refusal by the clinical package for someone who has a file and flags, not a request and fields.
func explain(measure clinical.Measure, unit string, err error) error {
	refusal, ok := errors.AsType[*problem.Error](err)
	switch {
	case !ok:
		return err
	case refusal.Field == "unit" && unit == "":
		return fmt.Errorf("%s. State it in the file, or give --unit %s=UNIT", refusal.Cause, measure)
	case strings.Contains(refusal.Cause, string(measure)):
		return errors.New(refusal.Cause)
	default:
		return fmt.Errorf("%s: %s", measure, refusal.Cause)
	}
}

// Outcome is what became of a row, a message or a resource.
type Outcome string

// The outcomes, worded to follow a number.
const (
	Taken      Outcome = "gave readings"
	PartlyRead Outcome = "gave readings but not all"
	Unreadable Outcome = "could not be read"
	NoValue    Outcome = "had no value"
	NotTracked Outcome = "had nothing that Vigil tracks"
	Withdrawn  Outcome = "were cancelled or replaced"
	Context    Outcome = "named patients or stays"
	NotData    Outcome = "were not data"

	GaveOutcome Outcome = "gave an outcome"
	NoOutcome   Outcome = "gave none"
)

func outcomeOf(taken, rejected int, otherwise Outcome) Outcome {
	switch {
	case taken > 0 && rejected > 0:
		return PartlyRead
	case taken > 0:
		return Taken
	case rejected > 0:
		return Unreadable
	default:
		return otherwise
	}
}

// Tally counts outcomes by the kind of record, such as "Rows" or "FHIR Observation". Each record counts once.
type Tally map[string]map[Outcome]int

func (t Tally) add(kind string, outcome Outcome) {
	if t[kind] == nil && len(t) >= maxKinds {
		kind = "Other kinds"
	}
	if t[kind] == nil {
		t[kind] = map[Outcome]int{}
	}
	t[kind][outcome]++
}

// Lines has one line for each kind of record, with the commonest outcome first.
func (t Tally) Lines() []string {
	var lines []string
	for _, kind := range slices.Sorted(maps.Keys(t)) {
		counts := t[kind]
		total := 0
		var parts []string
		for _, outcome := range slices.SortedFunc(maps.Keys(counts), func(a, b Outcome) int { return cmp.Or(counts[b]-counts[a], cmp.Compare(a, b)) }) {
			total += counts[outcome]
			parts = append(parts, fmt.Sprintf("%d %s", counts[outcome], outcome))
		}
		lines = append(lines, fmt.Sprintf("%s: %d (%s)", kind, total, strings.Join(parts, ", ")))
	}
	return lines
}
