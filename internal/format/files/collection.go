// Package files reads readings out of the files that hospitals export.
package files

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"
	"unicode"
	"unicode/utf8"

	"golang.org/x/text/unicode/norm"

	"github.com/vigil-health/vigil/internal/clinical"
)

// Collection is the content of any number of files.
type Collection struct {
	// Patients are in order of first appearance.
	Patients []*Patient
	// Rejections are what should have been readings and could not be read.
	Rejections Remarks
	// Notes are what was passed over, assumed or flagged.
	Notes Remarks
	// Tally says what became of each row, message and resource.
	Tally Tally
	// UnmatchedOutcomes counts those in a file whose patients have no readings.
	UnmatchedOutcomes int

	profile *Profile
	until   time.Time
	// future is the latest time refused for being after until.
	future time.Time
	here   place
	// list is that of the readings being taken.
	list      listID
	bySubject map[Subject]*Patient
	// latest is the patient of the last reading, under the subject as it was written.
	latest struct {
		subject Subject
		patient *Patient
	}
	count int
	// rows numbers the rows of all the tables.
	rows uint32
	// standIns and held count what the patients have besides their readings.
	standIns, held int
	// marks counts the rows that placed a patient on a ward, or gave an outcome.
	marks int
	// wards has one copy of each name.
	wards map[string]*string
	// sawWards and sawOutcomes say that some table has such a column.
	sawWards, sawOutcomes bool
	// listed are the rows of a file of outcomes.
	listed []listedOutcome
	// words counts the bytes of text that the patients have.
	words int
	// sharedStrings counts the bytes of those of the workbook being read.
	sharedStrings int
	forms         *forms
	scratch       *scratch
	resources     resources
	messages      messages
}

// Read reads every file that it can; one that it cannot understand is a
// rejection. So is a reading timed after until, unless that is zero.
func Read(paths []string, profile *Profile, until time.Time) (*Collection, error) {
	return read(paths, profile, until, &scratch{room: scratchInMemory})
}

func newCollection(profile *Profile, until time.Time, waiting *scratch) *Collection {
	return &Collection{
		Tally: Tally{}, profile: profile, until: until, bySubject: map[Subject]*Patient{}, forms: &forms{numbers: map[form]int{}},
		wards: map[string]*string{}, scratch: waiting, resources: newResources(waiting), messages: newMessages(waiting),
	}
}

func read(paths []string, profile *Profile, until time.Time, waiting *scratch) (*Collection, error) {
	defer waiting.close()
	c := newCollection(profile.forReadings(), until, waiting)
	// This comes first, so that a fault in it is found before the long wait.
	if err := c.readOutcomeFile(profile); err != nil {
		return nil, err
	}
	if err := c.readFiles(paths); err != nil {
		return nil, err
	}
	c.settleVersions()
	if err := c.takeObservations(); err != nil {
		return nil, err
	}
	if err := c.takeMessages(); err != nil {
		return nil, err
	}
	if waiting.err != nil {
		return nil, waiting.err
	}
	c.bySubject = nil
	c.resources = resources{}
	c.messages = messages{}
	for _, patient := range c.Patients {
		c.dropIfCrowded(patient)
	}
	c.chartStandIns()
	c.Patients = slices.DeleteFunc(c.Patients, (*Patient).isEmpty)
	if err := c.settleMoves(); err != nil {
		return nil, err
	}
	if err := c.settleOutcomes(profile); err != nil {
		return nil, err
	}
	if years := c.future.Year() - until.Year(); years > 1 {
		c.Notes.add(place{}, fmt.Sprintf("the times run to %d: if de-identification moved them there, give --shift-back=%d",
			c.future.Year(), profile.Time.ShiftBack+(years/10+1)*10))
	}
	return c, nil
}

// Count is the number of readings, repeats included.
func (c *Collection) Count() int { return c.count }

// take checks one reading as intake will, so that the server never refuses a whole request for it.
func (c *Collection) take(subject Subject, birthDate *time.Time, raw clinical.RawReading) error {
	if !c.isLatest(subject) {
		if _, err := c.checkSubject(subject); err != nil {
			return err
		}
	}
	raw = c.complete(raw)
	measure := clinical.Measure(raw.Measure)
	reading, err := clinical.Normalize(raw)
	if err != nil {
		return explain(measure, raw.Unit, err)
	}
	if err := c.checkTime(reading.At); err != nil {
		return err
	}
	patient, err := c.identify(subject, birthDate)
	if err != nil {
		return err
	}
	switch reading.Flag {
	case clinical.Implausible:
		c.note(fmt.Sprintf("an implausible %s is flagged, and not scored", measure))
	case clinical.DayOnly:
		c.note("a reading with a date and no time is kept, and not scored")
	case clinical.Unflagged:
	}
	if reading.ReportedUnit == "" && reading.IsDose() {
		c.note(fmt.Sprintf("%s has no unit, and is taken as %s", measure, reading.Unit()))
	}
	patient.readings.add(raw, c.list)
	c.count++
	return nil
}

func (c *Collection) checkTime(at time.Time) error {
	if at.Before(clinical.Beginning) {
		return fmt.Errorf("the time is before %d", clinical.Beginning.Year())
	}
	if c.until.IsZero() || !at.After(c.until) {
		return nil
	}
	if at.After(c.future) {
		c.future = at
	}
	return errors.New("the time is in the future")
}

// identify finds or adds a patient, and records the birth date.
func (c *Collection) identify(subject Subject, birthDate *time.Time) (*Patient, error) {
	if !c.isLatest(subject) {
		checked, err := c.checkSubject(subject)
		if err != nil {
			return nil, err
		}
		c.latest.subject = subject
		c.latest.patient = c.patient(checked)
	}
	patient := c.latest.patient
	if birthDate == nil {
		return patient, nil
	}
	born := c.profile.shift(*birthDate)
	if patient.BirthDate != nil && !patient.isAgeOnly && !patient.BirthDate.Equal(born) {
		return nil, errors.New("this patient came earlier with another birth date, so it may be another person")
	}
	patient.BirthDate = &born
	patient.isAgeOnly = false
	return patient, nil
}

func (c *Collection) isLatest(subject Subject) bool {
	return c.latest.patient != nil && subject == c.latest.subject
}

func (c *Collection) checkSubject(subject Subject) (Subject, error) {
	subject.MRN = cmp.Or(subject.MRN, c.profile.Patient.MRN)
	if subject.MRN == "" {
		return subject, errors.New("no patient is named: if all such readings are one patient's, give --patient")
	}
	for _, id := range []string{subject.MRN, subject.Authority, subject.Visit} {
		if err := checkIdentifier(id); err != nil {
			return subject, err
		}
	}
	subject.MRN = norm.NFC.String(subject.MRN)
	return subject, nil
}

func (c *Collection) patient(subject Subject) *Patient {
	patient := c.bySubject[subject]
	if patient == nil {
		c.keep(&subject.MRN, &subject.Authority, &subject.Visit)
		patient = &Patient{Subject: subject, readings: packed{forms: c.forms}}
		c.bySubject[subject] = patient
		c.Patients = append(c.Patients, patient)
	}
	return patient
}

func checkIdentifier(id string) error {
	if utf8.RuneCountInString(id) > maxIdentifier {
		return fmt.Errorf("the identifier %.20q… is longer than %d characters", id, maxIdentifier)
	}
	if strings.ContainsFunc(id, func(r rune) bool { return unicode.IsControl(r) || r == utf8.RuneError }) {
		return fmt.Errorf("the identifier %q has a character that cannot be part of one", id)
	}
	return nil
}
