package files

import (
	"encoding/csv"
	"errors"
	"fmt"
	"io"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/vigil-health/vigil/internal/clinical"
)

func (c *Collection) readWide(path string, file io.Reader, profile *Profile) error {
	table := csv.NewReader(file)
	table.Comma = rune(profile.Delimiter[0])
	header, err := table.Read()
	if err != nil {
		return fmt.Errorf("read the header: %w", err)
	}
	patientColumn, timeColumn := slices.Index(header, profile.Patient.Column), slices.Index(header, profile.Time.Column)
	if timeColumn < 0 || patientColumn < 0 && !profile.Patient.FromFileName {
		return fmt.Errorf("the header needs the columns %q and %q", profile.Patient.Column, profile.Time.Column)
	}
	for {
		row, err := table.Read()
		if errors.Is(err, io.EOF) {
			return nil
		} else if err != nil {
			return err
		}
		line, _ := table.FieldPos(0)
		mrn := strings.TrimSuffix(filepath.Base(path), filepath.Ext(path))
		if !profile.Patient.FromFileName {
			mrn = row[patientColumn]
		}
		at, err := profile.parseTime(row[timeColumn])
		if err != nil {
			c.Rejections = append(c.Rejections, fmt.Errorf("%s:%d: %w", path, line, err))
			continue
		}
		for i, cell := range row {
			column, known := profile.column(header[i])
			if !known || cell == "" || cell == "NaN" {
				continue
			}
			reading, err := clinical.Normalize(clinical.Report{Measure: column.Measure, Value: cell, Unit: column.Unit, At: at})
			if err != nil {
				c.Rejections = append(c.Rejections, fmt.Errorf("%s:%d: %s: %w", path, line, header[i], err))
				continue
			}
			patient := c.patient(mrn)
			patient.Readings = append(patient.Readings, reading)
		}
	}
}

func (p *Profile) column(header string) (Column, bool) {
	if len(p.Columns) > 0 {
		column, listed := p.Columns[header]
		return column, listed
	}
	measure, unit, _ := strings.Cut(strings.TrimSuffix(header, ")"), "(")
	_, err := clinical.ParseMeasure(measure)
	return Column{Measure: measure, Unit: unit}, err == nil
}

func (p *Profile) parseTime(cell string) (time.Time, error) {
	if p.Time.HoursAfter.IsZero() {
		return time.Parse(time.RFC3339, cell)
	}
	hours, err := strconv.ParseFloat(cell, 64)
	return p.Time.HoursAfter.Add(time.Duration(hours * float64(time.Hour))), err
}
