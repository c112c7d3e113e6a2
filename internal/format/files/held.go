package files

import (
	"cmp"
	"time"

	"github.com/vigil-health/vigil/internal/clinical"
	"github.com/vigil-health/vigil/internal/format/terminology"
)

// takeRow deals with what a row gives besides its readings: its stand-ins, and the page that it may need.
// A row whose patient cannot be made out is a rejection, if it matters.
func (c *Collection) takeRow(subject Subject, birthDate *time.Time, row terminology.Row) {
	row = c.settle(row)
	mayPage := c.profile.Live && row.MayPage()
	if !mayPage && len(row.StandIns) == 0 {
		return
	}
	patient, err := c.identify(subject, birthDate)
	if err != nil {
		c.reject(err)
		return
	}
	if mayPage {
		c.keepWordsOf(&row)
		patient.Held = append(patient.Held, row)
		c.held++
	}
	for _, raw := range row.StandIns {
		standIn, err := clinical.Normalize(raw)
		if err == nil && c.checkTime(standIn.At) == nil {
			if patient.standIns == nil {
				patient.standIns = &packed{forms: c.forms}
			}
			patient.standIns.add(raw, c.list)
			c.standIns++
		}
	}
}

func (c *Collection) keepWordsOf(row *terminology.Row) {
	c.keep(&row.Code.Code, &row.Label, &row.Value, &row.Unit, &row.Flag, &row.Time, &row.Detail)
	c.keep((*string)(&row.Code.System), (*string)(&row.Source))
	for _, rawReadings := range [][]clinical.RawReading{row.Readings, row.StandIns} {
		for i := range rawReadings {
			raw := &rawReadings[i]
			c.keep(&raw.Value, &raw.Unit, (*string)(&raw.Source))
		}
	}
}

// rowMatters reports whether takeRow can do anything with a row, so that the rest need not wait with their results.
func (c *Collection) rowMatters(row *terminology.Row) bool {
	mayBeInFuture := !c.until.IsZero() && row.At.After(c.until)
	return c.profile.Live || len(row.StandIns) > 0 || mayBeInFuture
}

// inUTC readies readings for a queue, which cannot hold every zone's offset.
func inUTC(rawReadings []clinical.RawReading) []clinical.RawReading {
	for i := range rawReadings {
		rawReadings[i].At = rawReadings[i].At.UTC()
	}
	return rawReadings
}

func rowInUTC(row terminology.Row) terminology.Row {
	row.At = row.At.UTC()
	row.Readings = inUTC(row.Readings)
	row.StandIns = inUTC(row.StandIns)
	return row
}

// settle applies the profile to a row, as take does to a reading.
func (c *Collection) settle(row terminology.Row) terminology.Row {
	if !row.At.IsZero() {
		row.At = c.profile.shift(row.At)
	}
	row.Readings = c.completeAll(row.Readings)
	row.StandIns = c.completeAll(row.StandIns)
	if row.Obstacle == "" && !row.At.IsZero() {
		if err := c.checkTime(row.At); err != nil {
			row.Obstacle = terminology.Unreadable
			row.Detail = err.Error()
		}
	}
	return row
}

func (c *Collection) completeAll(rawReadings []clinical.RawReading) []clinical.RawReading {
	var completed []clinical.RawReading
	for _, raw := range rawReadings {
		completed = append(completed, c.complete(raw))
	}
	return completed
}

func (c *Collection) complete(raw clinical.RawReading) clinical.RawReading {
	raw.At = c.profile.shift(raw.At)
	raw.Unit = cmp.Or(raw.Unit, c.profile.Units[clinical.Measure(raw.Measure)])
	raw.Source = cmp.Or(raw.Source, c.profile.Source)
	return raw
}

// chartStandIns waits until every file is read, since a stand-in must not hide a value that another row gives for the same time.
func (c *Collection) chartStandIns() {
	for _, patient := range c.Patients {
		if patient.standIns == nil {
			continue
		}
		needed := map[terminology.Occasion]bool{}
		for standIn := range patient.standIns.all() {
			needed[occasionOf(standIn)] = true
		}
		for raw := range patient.readings.all() {
			delete(needed, occasionOf(raw))
		}
		for standIn := range patient.standIns.all() {
			if needed[occasionOf(standIn)] {
				c.Notes.add(place{}, "a vital sign that cannot be read is taken as not measurable, so that the earlier value is not scored in its place")
				patient.readings.add(standIn, c.list)
				c.count++
			}
		}
		patient.standIns = nil
	}
}

func occasionOf(raw clinical.RawReading) terminology.Occasion {
	measure, _ := clinical.ParseMeasure(raw.Measure) // it has been checked
	return terminology.OccasionOf(measure, raw.At)
}
