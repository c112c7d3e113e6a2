package fhir

import (
	"cmp"
	"encoding/json"
	"slices"
	"strconv"
	"strings"

	"github.com/vigil-health/vigil/internal/clinical"
	"github.com/vigil-health/vigil/internal/format/terminology"
)

// quote starts a row with the sender's own words.
func (c *Component) quote() terminology.Row {
	row := terminology.Row{Label: c.Code.words(), Unit: cmp.Or(c.ValueQuantity.Unit, c.ValueQuantity.Code)}
	if codes := c.Code.Codes(); len(codes) > 0 {
		row.Code = codes[0]
	}
	switch {
	case c.ValueQuantity.Value != "":
		row.Value = c.ValueQuantity.Comparator + string(c.ValueQuantity.Value)
	case c.ValueInteger != nil:
		row.Value = strconv.Itoa(*c.ValueInteger)
	case c.ValueBoolean != nil:
		row.Value = strconv.FormatBool(*c.ValueBoolean)
	case c.ValueRange != nil:
		row.Value = pairInWords(c.ValueRange, "low", " to ", "high")
	case c.ValueRatio != nil:
		row.Value = pairInWords(c.ValueRatio, "numerator", " : ", "denominator")
	default:
		row.Value = cmp.Or(c.ValueString, c.ValueCodeableConcept.words(), c.DataAbsentReason.words())
	}
	row.Flag, row.Critical = flagIn(c.Interpretation)
	return row
}

func (c CodeableConcept) words() string {
	if len(c.Coding) == 0 {
		return c.Text
	}
	return cmp.Or(c.Text, c.Coding[0].Display, c.Coding[0].Code)
}

func pairInWords(raw json.RawMessage, first, between, second string) string {
	var pair map[string]Quantity
	if json.Unmarshal(raw, &pair) != nil {
		return string(raw)
	}
	words := func(q Quantity) string {
		return strings.TrimSpace(cmp.Or(string(q.Value), "?") + " " + cmp.Or(q.Unit, q.Code))
	}
	return words(pair[first]) + between + words(pair[second])
}

// flagIn prefers a critical interpretation to any other.
func flagIn(interpretations []CodeableConcept) (flag string, critical bool) {
	var flags []string
	for _, concept := range interpretations {
		for _, coding := range concept.Coding {
			flags = append(flags, coding.Code, coding.Display)
		}
		flags = append(flags, concept.Text)
	}
	if i := slices.IndexFunc(flags, terminology.IsCriticalFlag); i >= 0 {
		return flags[i], true
	}
	return cmp.Or(flags...), false
}

// obstruct marks the rows that nothing else was wrong with.
func (r *Result) obstruct(cause error) {
	r.Readings = nil
	for i := range r.Rows {
		r.Rows[i].Partial = false
		if r.Rows[i].Obstacle == "" {
			r.Rows[i].Obstruct(cause.Error())
		}
	}
}

// addStandIns judges by the source that the readings will have. The rows keep the one that was stated.
func (r *Result) addStandIns(source clinical.Source) {
	rows := make([]*terminology.Row, len(r.Rows))
	for i, row := range r.Rows {
		row.Source = source
		rows[i] = &row
	}
	terminology.AddStandIns(rows)
	for i, row := range rows {
		r.Rows[i].StandIns = row.StandIns
	}
}

// Salvage gives what can be made out of an Observation that Read refused for a cause, as one unreadable row.
func (d Decoder) Salvage(data []byte, cause error) Result {
	var outline struct {
		Observation
		// These take the place of the members whose faults would stop the parser.
		ValueQuantity struct {
			Value json.RawMessage
			Unit  string
		} `json:"valueQuantity"`
		Components []struct {
			Code           CodeableConcept
			Interpretation []CodeableConcept
		} `json:"component"`
	}
	_ = parse(data, &outline) // a member of the wrong type is passed over, and the rest are read
	observation := &outline.Observation
	observation.ValueQuantity = Quantity{Value: json.Number(strings.Trim(string(outline.ValueQuantity.Value), `"`)), Unit: outline.ValueQuantity.Unit}
	measuresIn := func(concept CodeableConcept) []clinical.Measure {
		sense, _ := d.sense(concept, "", observation)
		return measuresOf(concept, sense)
	}
	measures := slices.Clone(measuresIn(observation.Code))
	for _, component := range outline.Components {
		measures = append(measures, measuresIn(component.Code)...)
		observation.Interpretation = append(observation.Interpretation, component.Interpretation...)
	}
	result := observation.outline()
	result.Rows = []terminology.Row{observation.quote()}
	result.Rows[0].Measures = measures
	_ = observation.stamp(&result) // the row is unreadable either way
	result.obstruct(cause)
	if !result.Status.Withdraws() {
		result.addStandIns(d.sourceOf(observation))
	}
	return result
}
