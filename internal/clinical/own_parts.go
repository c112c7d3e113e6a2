package clinical

import (
	"errors"
	"fmt"
	"maps"
	"slices"

	"github.com/shopspring/decimal"

	"github.com/vigil-health/vigil/internal/problem"
)

// OwnPart is one line of a hospital's chart: bands, each its lowest value and its points, or points for each code.
type OwnPart struct {
	Bands [][]Figure
	Codes map[string]int
}

// UnmarshalYAML takes either form.
func (p *OwnPart) UnmarshalYAML(decode func(any) error) error {
	var written any
	if err := decode(&written); err != nil {
		return err
	}
	switch written.(type) {
	case []any:
		return decode(&p.Bands)
	case map[string]any:
		return decode(&p.Codes)
	default:
		return errors.New("give bands, as in [[0, 2], [41, 1], [51, 0]], or points for each value, as in {A: 0, C: 1}")
	}
}

const (
	mostPoints = 20
	mostBands  = 30
)

// OxygenMeasures each say something of the oxygen that a patient is given, and make one parameter between them.
var OxygenMeasures = [...]Measure{OnOxygen, OxygenDevice, OxygenFlow, FiO2}

func (o OwnScore) parameters(c *Catalogue) ([]Parameter, error) {
	if len(o.Parts) == 0 || len(o.Parts) > mostParts {
		return nil, problem.Invalid("", "give from 1 to %d", mostParts)
	}
	order := slices.Sorted(maps.Keys(o.Parts))
	slices.SortStableFunc(order, func(a, b Measure) int { return slices.Index(o.Order, a) - slices.Index(o.Order, b) })
	var parameters []Parameter
	oxygen := map[Measure]Row{}
	for _, measure := range order {
		row, err := o.Parts[measure].row(c.byName[measure])
		if err != nil {
			return nil, problem.Within(string(measure), err)
		}
		switch {
		case slices.Contains(OxygenMeasures[:], measure):
			oxygen[measure] = row
		case measure == ACVPU:
			parameters = append(parameters, Parameter{measure, []Row{row, comaRow(row.Codes)}})
		default:
			parameters = append(parameters, Parameter{measure, []Row{row}})
		}
	}
	if len(oxygen) > 0 {
		parameters = slices.Insert(parameters, 0, Parameter{OnOxygen, oxygenRows(oxygen)})
	}
	return parameters, nil
}

func (p OwnPart) row(definition *Definition) (row Row, err error) {
	switch {
	case definition == nil:
		return row, problem.Invalid("", "there is no such measure")
	case definition.Kind == GCSPart:
		return row, problem.Invalid("", "a part of the GCS may be untestable: use gcs_total or acvpu")
	case definition.HasNumbers():
		row, err = p.bandedRow(definition)
	default:
		row, err = p.codedRow(definition)
	}
	if err != nil {
		return row, err
	}
	if points := row.allPoints(); slices.Min(points) < 0 || slices.Max(points) > mostPoints {
		return row, problem.Invalid("", "points are from 0 to %d", mostPoints)
	}
	row.Measure = definition.Measure
	return row, nil
}

func (p OwnPart) bandedRow(definition *Definition) (row Row, err error) {
	if len(p.Bands) == 0 || len(p.Bands) > mostBands {
		return row, problem.Invalid("", "give from 1 to %d bands, each its lowest value and then its points, as in [[0, 2], [41, 1], [51, 0]]", mostBands)
	}
	places := chartPlaces(definition.Measure)
	for i, band := range p.Bands {
		field := fmt.Sprintf("[%d]", i)
		if len(band) != 2 || !band[1].IsInteger() {
			return row, problem.Invalid(field, "a band is its lowest value and then a whole number of points")
		}
		from := band[0].Decimal
		if i > 0 && !from.GreaterThan(p.Bands[i-1][0].Decimal) {
			return row, problem.Invalid(field, "%s is not above the band before, which is from %s", from, p.Bands[i-1][0])
		}
		if i > 0 && !definition.plausible(definition.ToCanonical(from, definition.Shown)) {
			return row, problem.Invalid(field, "%s is outside the plausible range, %s to %s", from, definition.Show(definition.Min), definition.Show(definition.Max))
		}
		places = max(places, -from.Exponent())
		row.Bands = append(row.Bands, Band{From: from.InexactFloat64(), Points: int(band[1].IntPart())})
	}
	// A vital sign is rounded as the chart would have it. Anything else is as exact as it was reported.
	if definition.Lab || definition.Own || NationalTable(Adults).Parameter(definition.Measure) == nil && definition.Unit != MillimetreOfMercury {
		places = shownPlaces
	}
	if places != chartPlaces(definition.Measure) || definition.Shown != definition.Unit {
		row.Value = func(r *Reading) float64 { return r.shownTo(places, definition) }
		halfStep := decimal.New(5, -places-1)
		for _, band := range p.Bands {
			row.edges = append(row.edges, definition.ToCanonical(band[0].Sub(halfStep), definition.Shown).InexactFloat64())
		}
	}
	return row, nil
}

// shownTo is Charted, in the hospital's unit and to any number of places.
func (r *Reading) shownTo(places int32, definition *Definition) float64 {
	exact := definition.ToShown(r.Value.Number)
	value := exact.Round(places)
	step := decimal.New(1, -places)
	if r.Comparator == LessThan && value.Equal(exact) {
		value = value.Sub(step)
	}
	if r.Comparator == GreaterThan && value.Equal(exact) {
		value = value.Add(step)
	}
	return value.InexactFloat64()
}

func (p OwnPart) codedRow(definition *Definition) (Row, error) {
	row := Row{Codes: map[Code]int{}}
	for _, written := range slices.Sorted(maps.Keys(p.Codes)) {
		code, err := definition.ParseCode(written)
		if err != nil || !slices.Contains(definition.Codes(), code) {
			return row, problem.Invalid("", "%.40q is not one of its values, which are %v", written, definition.Codes())
		}
		row.Codes[code] = p.Codes[written]
	}
	for _, code := range definition.Codes() {
		if !row.has(code) {
			return row, problem.Invalid("", "give points for each of %v: %s has none", definition.Codes(), code)
		}
	}
	return row, nil
}

// comaRow lets a GCS stand in for the level of consciousness. Where two letters could match it, the higher points count.
func comaRow(points map[Code]int) Row {
	return Row{Measure: GCSTotal, Bands: Bands{
		{3, max(points[Pain], points[Unresponsive])}, {4, points[Pain]}, {9, max(points[Confused], points[Voice])}, {15, points[Alert]},
	}}
}

// oxygenRows adds a row for each way of charting oxygen that the hospital gave no points for, so that none can pass for air.
// Its points are the fewest that any oxygen gets, and are a lower bound unless all oxygen gets the same.
func oxygenRows(given map[Measure]Row) []Row {
	const roomAir, slightly = 21, 0.01
	var onAir, onOxygen int
	var needs Measure
	for _, measure := range OxygenMeasures {
		row, isGiven := given[measure]
		if !isGiven {
			continue
		}
		air, least := row.Codes[No], row.Codes[Yes]
		switch measure {
		case OxygenDevice:
			air, least = row.Codes[Air], row.Codes[NasalCannula]
		case OxygenFlow:
			air, least = row.Bands.points(0), row.Bands.points(slightly)
		case FiO2:
			air, least = row.Bands.points(roomAir), row.Bands.points(roomAir+slightly)
		}
		onAir = max(onAir, air)
		onOxygen = max(onOxygen, least)
		if measure != OnOxygen && needs == "" {
			needs = measure
		}
	}
	devices := map[Code]int{}
	for _, device := range OxygenDevice.Definition().Choices[1:] {
		devices[device] = onOxygen
	}
	usual := map[Measure][]Row{
		OnOxygen:     {{Codes: map[Code]int{No: onAir}}, {Codes: map[Code]int{Yes: onOxygen}, Needs: needs}},
		OxygenDevice: {{Measure: OxygenDevice, Codes: map[Code]int{Air: onAir}}, {Measure: OxygenDevice, Codes: devices, Needs: needs}},
		OxygenFlow:   {{Measure: OxygenFlow, Bands: Bands{{0, onAir}, {slightly, onOxygen}}, Needs: needs}},
		FiO2:         {{Measure: FiO2, Bands: Bands{{roomAir, onAir}, {roomAir + slightly, onOxygen}}, Needs: needs}},
	}
	var rows []Row
	for _, measure := range OxygenMeasures {
		if row, isGiven := given[measure]; isGiven && (measure != OnOxygen || needs == "") {
			rows = append(rows, row)
		} else {
			rows = append(rows, usual[measure]...)
		}
	}
	return rows
}
