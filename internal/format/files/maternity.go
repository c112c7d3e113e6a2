package files

import (
	"fmt"
	"time"

	"github.com/vigil-health/vigil/internal/format/notation"
)

// maternity is what a row says of a pregnancy.
type maternity struct {
	pregnant    bool
	gaveBirthAt time.Time
}

// takeMaternity reads the row's pregnancy and time of birth, which hold for the whole of the patient's visit.
func (t *tableReader) takeMaternity(r row) error {
	if !t.has(pregnantRole) && !t.has(gaveBirthRole) {
		return nil
	}
	said, err := t.maternityOf(r)
	if err != nil || said == (maternity{}) {
		return err
	}
	subject, err := t.subjectOf(r)
	if err != nil {
		return err
	}
	subject, err = t.checkSubject(subject)
	if err != nil {
		return err
	}
	patient := t.patient(subject)
	patient.Pregnant = patient.Pregnant || said.pregnant
	if said.gaveBirthAt.After(patient.GaveBirthAt) {
		patient.GaveBirthAt = said.gaveBirthAt
	}
	return nil
}

func (t *tableReader) maternityOf(r row) (said maternity, err error) {
	switch cell := t.field(r, pregnantRole); notation.Fold(wholeWithPoint.ReplaceAllString(cell, "$1$2")) {
	case "yes", "y", "true", "t", "1", "pregnant":
		said.pregnant = true
	case "", "no", "n", "false", "f", "0", "notpregnant", "unknown":
	default:
		return said, fmt.Errorf("pregnant is yes or no, not %.40q", cell)
	}
	cell := t.field(r, gaveBirthRole)
	if cell == "" {
		return said, nil
	}
	when, err := t.times.parse("", cell)
	if err != nil {
		return said, fmt.Errorf("gave_birth_at: %w", err)
	}
	said.gaveBirthAt = t.profile.shift(when.at)
	if !t.until.IsZero() && said.gaveBirthAt.After(t.until) {
		return said, fmt.Errorf("gave_birth_at: %.40q is in the future", cell)
	}
	return said, nil
}
