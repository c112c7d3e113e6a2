// Package files reads readings out of the files that hospitals export.
package files

import (
	"fmt"
	"os"
	"slices"
	"time"

	"github.com/vigil-health/vigil/internal/clinical"
)

// Patient is everything that the files say of one person.
type Patient struct {
	MRN       string
	BirthDate *time.Time
	Readings  []clinical.Reading
}

// Chart is the readings as intake would keep them: in time order, checked against each other, and each only once.
func (p *Patient) Chart() []*clinical.Reading {
	slices.SortStableFunc(p.Readings, func(a, b clinical.Reading) int { return a.At.Compare(b.At) })
	clinical.FlagInvertedPressures(p.Readings)
	seen := map[clinical.Identity]bool{}
	var chart []*clinical.Reading
	for i := range p.Readings {
		if identity := p.Readings[i].Identity(); !seen[identity] {
			seen[identity], chart = true, append(chart, &p.Readings[i])
		}
	}
	return chart
}

// Collection gathers the content of any number of files.
type Collection struct {
	// Patients are in order of first appearance.
	Patients []*Patient
	// Rejections each name the file, the line and the cause.
	Rejections []error

	byMRN map[string]*Patient
}

// Read adds a file. It fails only if the file as a whole cannot be understood.
func (c *Collection) Read(path string, profile *Profile) error {
	file, err := os.Open(path)
	if err != nil {
		return err
	}
	defer file.Close()
	if err := c.readWide(path, file, profile); err != nil {
		return fmt.Errorf("%s: %w", path, err)
	}
	return nil
}

// Count is the number of readings.
func (c *Collection) Count() (count int) {
	for _, patient := range c.Patients {
		count += len(patient.Readings)
	}
	return count
}

func (c *Collection) patient(mrn string) *Patient {
	if c.byMRN == nil {
		c.byMRN = map[string]*Patient{}
	}
	if c.byMRN[mrn] == nil {
		c.byMRN[mrn] = &Patient{MRN: mrn}
		c.Patients = append(c.Patients, c.byMRN[mrn])
	}
	return c.byMRN[mrn]
}
