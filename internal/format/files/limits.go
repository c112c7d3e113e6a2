package files

import (
	"errors"
	"fmt"
	"strings"
)

// The limits of one file.
const (
	maxFileBytes  = 256 << 20
	maxLineBytes  = 1 << 20
	maxIdentifier = 100
)

// The limits of one command, on all that it keeps until the end.
const (
	maxReadings = 5_000_000
	maxPatients = 1_000_000
	maxHeld     = 100_000
	maxForms    = 100_000
	maxWards    = 10_000
	// maxMoves is for one patient.
	maxMoves = 1_000
	// maxWords bounds the bytes of identifiers and of held rows, which a count of them does not.
	maxWords = 256 << 20
	// maxAtOneTime is for one second. It bounds a set, which is unpacked whole.
	maxAtOneTime = 20_000
	// maxVolumes is for one day, all of whose volumes each SOFA score cites.
	maxVolumes = 5_000
)

var errTooLarge = fmt.Errorf("the file is over the limit of %d MiB, unpacked: split it", maxFileBytes>>20)

// overLimit ends the command, where any other fault costs only its row or its file.
type overLimit struct {
	most int
	what string
}

func (o overLimit) Error() string {
	return fmt.Sprintf("the files are over the limit of %d %s for one command: give fewer at a time", o.most, o.what)
}

func isOverLimit(err error) bool {
	_, isOver := errors.AsType[overLimit](err)
	return isOver
}

var (
	errTooManyReadings  = overLimit{maxReadings, "readings"}
	errTooManyPatients  = overLimit{maxPatients, "patients and visits"}
	errTooManyReferents = overLimit{maxPatients, "FHIR Patients and Encounters"}
	errTooManyWords     = overLimit{maxWords >> 20, "MiB of identifiers, results to be held and one workbook's strings"}
	errTooManyForms     = overLimit{maxForms, "spellings of measures and units"}
)

func (c *Collection) checkSize() error {
	switch {
	case c.count+c.standIns > maxReadings, c.messages.results.count() > maxReadings:
		return errTooManyReadings
	case len(c.Patients) > maxPatients:
		return errTooManyPatients
	case c.resources.referents > maxPatients:
		return errTooManyReferents
	case c.held > maxHeld:
		return overLimit{maxHeld, "results to be held"}
	case c.words+c.sharedStrings+c.resources.words+c.resources.specimens.Size() > maxWords:
		return errTooManyWords
	case c.marks > maxReadings:
		return overLimit{maxReadings, "rows with a ward or an outcome"}
	case len(c.wards) > maxWards:
		return overLimit{maxWards, "wards"}
	case len(c.forms.all) > maxForms:
		return errTooManyForms
	default:
		return nil
	}
}

// keep counts words and copies them, or each would keep the line or the message that it is part of alive.
func (c *Collection) keep(words ...*string) {
	for _, word := range words {
		*word = strings.Clone(*word)
		c.words += len(*word)
	}
}

var (
	errCrowdedSecond = fmt.Errorf("one second has more than the limit of %d different ones", maxAtOneTime)
	errCrowdedDay    = fmt.Errorf("one day has more than the limit of %d volumes", maxVolumes)
)

// dropIfCrowded leaves out a patient who has more in a short time than memory could hold unpacked.
func (c *Collection) dropIfCrowded(patient *Patient) (dropped bool) {
	err := patient.readings.checkCrowding()
	if err == nil {
		return false
	}
	c.Rejections.add(place{}, fmt.Sprintf("none of patient %q's readings is taken, since %v", patient.MRN, err))
	c.count -= patient.Count()
	patient.readings = packed{forms: c.forms}
	patient.standIns = nil
	return true
}
