package files

import (
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/vigil-health/vigil/internal/format/notation"
)

// OutcomeSource says where to find what befell the patients. The zero value is nowhere.
type OutcomeSource struct {
	// File lists outcomes. Without one, the Column is among the readings.
	File string
	// Column holds a yes or a no for its row's time, or else a time.
	Column string
}

// OutcomeOffset is how long after the time that the source gives an outcome is known to come.
func (p *Profile) OutcomeOffset() time.Duration {
	for column, offset := range p.OutcomeOffsets {
		if notation.Fold(column) == notation.Fold(p.Outcome.Column) {
			return offset
		}
	}
	return 0
}

// takeOutcome reports whether the row has nothing else, as when a long table has the outcome among its measures.
func (t *tableReader) takeOutcome(r row) (isAllOfRow bool) {
	name := t.profile.Outcome.Column
	cell := t.field(r, outcomeRole)
	if name != "" && t.isLong() && strings.EqualFold(t.field(r, measureRole), name) {
		t.sawOutcomes = true
		cell = r.filled(t.valueIndex(r))
		isAllOfRow = true
	}
	if err := t.markOutcome(r, cell); err != nil {
		t.reject(fmt.Errorf("%.40s: %w", name, err))
	}
	return isAllOfRow
}

func (t *tableReader) markOutcome(r row, cell string) error {
	at, err := t.outcomeIn(r, cell)
	if err != nil || at.IsZero() {
		return err
	}
	patient, err := t.patientOf(r)
	if err != nil {
		return err
	}
	_, isLabel := yesOrNo(cell)
	count := len(patient.Outcomes)
	switch {
	case count > 0 && isLabel: // a label stays on for many rows, of which the earliest is the outcome
		patient.Outcomes[0] = slices.MinFunc([]time.Time{at, patient.Outcomes[0]}, time.Time.Compare)
	case count == 0 || !patient.Outcomes[count-1].Equal(at):
		patient.Outcomes = append(patient.Outcomes, at)
		t.marks++
	}
	return nil
}

// outcomeIn gives the zero time for a cell that says that there was none.
func (t *tableReader) outcomeIn(r row, cell string) (time.Time, error) {
	happened, isLabel := yesOrNo(cell)
	switch {
	case cell == "", isLabel && !happened:
		return time.Time{}, nil
	case cell == "-1":
		return time.Time{}, errors.New(`"-1" means yes in some files and no in others: write 1 or 0`)
	case isLabel:
		return t.timeOfOutcome(r)
	}
	when, err := t.times.parse("", cell)
	if errors.Is(err, errNotATime) {
		err = fmt.Errorf("%.40q is not yes or no, 1 or 0, or a date and time", cell)
	}
	return t.exactly(when, err)
}

// timeOfOutcome lets a file of outcomes give dates where the readings have offsets, as Vigil's own output does.
func (t *tableReader) timeOfOutcome(r row) (time.Time, error) {
	when, err := t.timeOf(r)
	if _, unit := t.profile.anchor(); err != nil && unit != 0 && t.profile.isOfOutcomes {
		when, err = t.clocks[t.clockFor(r)].read(r)
	}
	return t.exactly(when, err)
}

func (t *tableReader) exactly(when moment, err error) (time.Time, error) {
	if err != nil {
		return time.Time{}, err
	}
	if when.dayOnly {
		return time.Time{}, errors.New("an outcome needs a time of day as well as a date, to tell which pages came before it")
	}
	return t.profile.shift(when.at), nil
}

func (c *Collection) settleOutcomes(profile *Profile) error {
	if source := profile.Outcome; source.File == "" && source.Column != "" && !c.sawOutcomes {
		return c.withFirstRejection(fmt.Errorf("the outcome %.200q is neither a file nor a column of a table that could be read", source.Column))
	}
	if err := c.matchListedOutcomes(profile); err != nil {
		return err
	}
	for _, patient := range c.Patients {
		slices.SortFunc(patient.Outcomes, time.Time.Compare)
	}
	return nil
}

// withFirstRejection adds what may be the real cause.
func (c *Collection) withFirstRejection(err error) error {
	if len(c.Rejections) == 0 {
		return err
	}
	return fmt.Errorf("%w. Not read: %s", err, c.Rejections[0])
}
