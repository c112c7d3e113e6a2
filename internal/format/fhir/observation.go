package fhir

import (
	"encoding/json"
	"fmt"
	"hash/crc32"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/google/uuid"

	"github.com/vigil-health/vigil/internal/clinical"
	"github.com/vigil-health/vigil/internal/format/terminology"
)

// The code systems of Observations, besides those of their measures.
const (
	CategorySystem terminology.System = "http://terminology.hl7.org/CodeSystem/observation-category"
	riskSystem     terminology.System = "urn:vigil:risk"
	absenceSystem  terminology.System = "http://terminology.hl7.org/CodeSystem/data-absent-reason"
)

// ScoreCategory is that of every score.
const ScoreCategory = "survey"

// Category is the Observation category of a measure.
func Category(measure clinical.Measure) string {
	switch measure {
	case clinical.HeartRate, clinical.RespiratoryRate, clinical.SpO2, clinical.Temperature, clinical.SystolicBP,
		clinical.DiastolicBP, clinical.MAP, clinical.Weight, clinical.OnOxygen, clinical.OxygenFlow, clinical.FiO2:
		return "vital-signs"
	case clinical.ACVPU, clinical.GCSEye, clinical.GCSVerbal, clinical.GCSMotor, clinical.GCSTotal, clinical.UrineOutput, clinical.UrineOutput24h,
		clinical.CapillaryRefill, clinical.RespiratoryDistress, clinical.PainScore, clinical.FluidIntake:
		return "exam"
	}
	switch definition := measure.Definition(); {
	case definition.Lab:
		return "laboratory"
	case definition.Own:
		return "exam"
	default:
		return "therapy"
	}
}

func categories(code string) []CodeableConcept {
	return []CodeableConcept{Concept("", terminology.Code{System: CategorySystem, Code: code})}
}

func absent(code, text string) CodeableConcept {
	return Concept(text, terminology.Code{System: absenceSystem, Code: code})
}

// IsPressure reports whether FHIR carries the measure as a component of a blood-pressure panel.
func IsPressure(measure clinical.Measure) bool {
	return measure == clinical.SystolicBP || measure == clinical.DiastolicBP
}

// NewObservation writes a reading, without its subject and encounter. FHIR has
// no lone systolic or diastolic pressure, so either becomes a panel; pass the
// other half, if there is one, as partner.
func NewObservation(reading, partner *clinical.Reading) Observation {
	observation := Observation{
		Base: Base{ResourceType: TypeObservation, ID: reading.ID.String()}, Status: Final,
		Category: categories(Category(reading.Measure)), Component: component(reading.Measure, reading), EffectiveDateTime: At(reading.At),
	}
	if IsPressure(reading.Measure) {
		systolic := reading
		diastolic := partner
		if reading.Measure == clinical.DiastolicBP {
			systolic = partner
			diastolic = reading
		}
		observation.Component = Component{Code: Concept("Blood pressure", terminology.BloodPressurePanel)}
		observation.Components = []Component{component(clinical.SystolicBP, systolic), component(clinical.DiastolicBP, diastolic)}
	}
	if reading.Flag == clinical.DayOnly {
		observation.EffectiveDateTime = Day(reading.At)
	}
	if reading.Source != "" {
		observation.Meta.Tag = []Coding{{System: SourceSystem, Code: string(reading.Source)}}
	}
	if !reading.Verified() {
		observation.Status = Preliminary
	}
	for _, r := range []*clinical.Reading{reading, partner} {
		if r != nil && r.Flag == clinical.Implausible {
			observation.Note = append(observation.Note, Annotation{
				Text: fmt.Sprintf("Implausible, so not scored: %s was reported as %s.", r.Measure, strings.TrimSpace(r.ReportedValue+" "+r.ReportedUnit)),
			})
		}
	}
	return observation
}

func component(measure clinical.Measure, reading *clinical.Reading) Component {
	c := Component{Code: Concept(measure.Definition().Label, terminology.CodesFor(measure)...)}
	if reading == nil {
		c.DataAbsentReason = absent("unknown", "")
		return c
	}
	switch value := reading.Value; value.Code {
	case "":
		c.ValueQuantity = quantity(value.String(), reading.Unit())
		c.ValueQuantity.Comparator = string(reading.Comparator)
	case clinical.Refused:
		c.DataAbsentReason = absent("asked-declined", reading.Display())
	case clinical.NotMeasurable:
		c.DataAbsentReason = absent("not-performed", reading.Display())
	case clinical.NotTestable:
		c.ValueString = value.String()
	default:
		if code, coded := terminology.AnswerFor(measure, value.String()); coded {
			c.ValueCodeableConcept = Concept(reading.Display(), code)
		} else if value.Code == clinical.Yes || value.Code == clinical.No {
			c.ValueBoolean = new(value.Code == clinical.Yes)
		} else { // this process has yet to load the policy that has the measure
			c.ValueString = value.String()
		}
	}
	return c
}

func quantity(number string, unit clinical.Unit) Quantity {
	if !unit.IsUCUM() {
		return Quantity{Value: json.Number(number), Unit: string(unit)}
	}
	return Quantity{Value: json.Number(number), Unit: string(unit), System: terminology.UCUM, Code: string(unit)}
}

// ScoreCodes lists the codes under which Vigil reports a score.
func ScoreCodes(name clinical.ScoreName) []terminology.Code {
	own := terminology.Code{System: terminology.Scores, Code: string(name)}
	switch name {
	case clinical.NEWS2:
		return []terminology.Code{terminology.NEWS2Total, own}
	case clinical.GCS:
		return []terminology.Code{terminology.CodesFor(clinical.GCSTotal)[0], own}
	default:
		return []terminology.Code{own}
	}
}

// ScoreID stays the same when a score is worked out again.
func ScoreID(stay uuid.UUID, name clinical.ScoreName, at time.Time) string {
	return fmt.Sprintf("%x-%s-%d", stay[:], NameInID(name), at.UnixMicro())
}

// NameInID fits a score's name into an id, which has at most 64 characters and no underscore.
func NameInID(name clinical.ScoreName) string {
	const longest, kept = 14, 5
	if len(name) > longest {
		name = clinical.ScoreName(fmt.Sprintf("%s.%08X", string(name[:kept]), crc32.ChecksumIEEE([]byte(name))))
	}
	return strings.ReplaceAll(string(name), "_", ".")
}

// NewScore writes a score, without its subject and encounter. An incomplete
// one is preliminary, and its total is marked as a lower bound.
func NewScore(id string, score *clinical.Score) Observation {
	observation := Observation{
		Base: Base{ResourceType: TypeObservation, ID: id}, Status: Final, Category: categories(ScoreCategory),
		Component: points(Concept(score.Name.Label(), ScoreCodes(score.Name)...), score.Total), EffectiveDateTime: At(score.At),
	}
	if !score.Complete {
		observation.Status = Preliminary
		if score.Total != nil {
			observation.ValueQuantity.Comparator = string(clinical.AtLeast)
		}
	}
	if score.Risk != "" {
		observation.Interpretation = []CodeableConcept{Concept(string(score.Risk), terminology.Code{System: riskSystem, Code: string(score.Risk)})}
	}
	if score.Note != "" {
		observation.Note = []Annotation{{Text: score.Note}}
	}
	for _, part := range score.Parts {
		observation.Components = append(observation.Components, points(partCode(score, part.Name), part.Points))
	}
	for _, name := range score.Missing {
		if !slices.ContainsFunc(score.Parts, func(part clinical.Part) bool { return part.Name == name }) {
			observation.Components = append(observation.Components, points(partCode(score, name), nil))
		}
	}
	return observation
}

// NewRemovedScore writes a score that no longer stands, without its subject and encounter.
func NewRemovedScore(id string, name clinical.ScoreName, at time.Time) Observation {
	return Observation{
		Base: Base{ResourceType: TypeObservation, ID: id}, Status: EnteredInError, Category: categories(ScoreCategory),
		Component: Component{Code: Concept(name.Label(), ScoreCodes(name)...)}, EffectiveDateTime: At(at),
	}
}

func partCode(score *clinical.Score, name clinical.PartName) CodeableConcept {
	own := terminology.Code{System: terminology.ScoreParts, Code: terminology.PartCode(score.Name, name)}
	if standard, found := terminology.NEWS2Part(name, score.SpO2Scale); found && score.Name == clinical.NEWS2 {
		return Concept(string(name), standard, own)
	}
	return Concept(string(name), own)
}

func points(code CodeableConcept, value *int) Component {
	if value == nil {
		return Component{Code: code, DataAbsentReason: absent("unknown", "")}
	}
	return Component{Code: code, ValueQuantity: quantity(strconv.Itoa(*value), clinical.Points)}
}
