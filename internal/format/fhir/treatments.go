package fhir

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/google/uuid"

	"github.com/vigil-health/vigil/internal/clinical/treatment"
	"github.com/vigil-health/vigil/internal/format/terminology"
	"github.com/vigil-health/vigil/internal/problem"
)

// The types that tell of treatments.
const (
	TypeMedicationAdministration Type = "MedicationAdministration"
	TypeSpecimen                 Type = "Specimen"
)

// IsTreatment reports whether resources of the type tell of treatments, and of nothing else.
func (t Type) IsTreatment() bool { return t == TypeMedicationAdministration || t == TypeSpecimen }

// Treatment is a MedicationAdministration, a Specimen or a culture's Observation in Vigil's terms.
type Treatment struct {
	terminology.TreatmentRow
	// ID is the one that the resource came with, or else one that follows from what it says.
	ID                 string
	Subject, Encounter Reference
}

// treatmentResource has the members that are read, of each type.
type treatmentResource struct {
	Base
	Identifier                  []Identifier
	Status                      string
	Subject, Context, Encounter Reference
	Contained                   []members

	EffectiveDateTime, EffectiveInstant DateTime
	EffectivePeriod                     Period

	MedicationCodeableConcept CodeableConcept
	MedicationReference       Reference
	Dosage                    dosage
	// Before R4, a dose that was not given was completed, and had one of these.
	NotGiven, WasNotGiven bool

	Type       CodeableConcept
	Collection sampling

	Code     CodeableConcept
	Specimen Reference
}

type dosage struct {
	Text               string
	Route, Method      CodeableConcept
	Dose, RateQuantity Quantity
	RateRatio          struct{ Numerator, Denominator Quantity }
}

func (s sampling) start() DateTime { return cmp.Or(s.CollectedDateTime, s.CollectedPeriod.Start) }

// standing is what a status says.
type standing struct {
	outcome treatment.Outcome
	stage   treatment.Stage
}

var (
	enteredInError = standing{treatment.NotGiven, treatment.Withdrawn}
	// A result only implies that a sample was taken, so whatever its Specimen says outranks it.
	implied = standing{treatment.TookPlace, treatment.Provisional}

	standings = map[Type]map[string]standing{
		TypeMedicationAdministration: {
			"in-progress": {treatment.TookPlace, treatment.Provisional}, "completed": {treatment.TookPlace, treatment.Final},
			"on-hold": {treatment.Interrupted, treatment.Final}, "stopped": {treatment.Interrupted, treatment.Final},
			"not-done": {treatment.NotGiven, treatment.Final}, "unknown": {treatment.NotGiven, treatment.Provisional}, "entered-in-error": enteredInError,
		},
		TypeSpecimen: {
			"": {treatment.TookPlace, treatment.Final}, "available": {treatment.TookPlace, treatment.Final},
			"unavailable": {treatment.Interrupted, treatment.Final}, "unsatisfactory": {treatment.NotGiven, treatment.Corrected},
			"entered-in-error": enteredInError,
		},
		TypeObservation: {
			"preliminary": implied, "final": implied, "amended": implied, "corrected": implied,
			"registered": {treatment.NotGiven, treatment.Provisional}, "unknown": {treatment.NotGiven, treatment.Provisional},
			"cancelled": enteredInError, "entered-in-error": enteredInError,
		},
	}
)

// ReadTreatment takes a resource that stands alone. It fails only if the resource as a whole cannot be used.
func ReadTreatment(data []byte, codes *terminology.TreatmentCodes) (Treatment, error) {
	sent, err := Read[treatmentResource](data)
	if err != nil {
		return Treatment{}, err
	}
	status, isKnown := standings[sent.ResourceType][sent.Status]
	if !isKnown {
		return Treatment{}, problem.Invalid("status", "%.40q is not one of %v", sent.Status, slices.Sorted(maps.Keys(standings[sent.ResourceType])))
	}
	if status.outcome == treatment.TookPlace && (sent.NotGiven || sent.WasNotGiven) {
		status.outcome = treatment.NotGiven
	}
	read := Treatment{Subject: sent.Subject, Encounter: sent.Encounter}
	if sent.ResourceType == TypeMedicationAdministration {
		read.TreatmentRow = sent.administration(codes, status.outcome)
		read.Encounter = sent.Context
	} else {
		read.TreatmentRow = sent.sample(codes, status.outcome)
	}
	read.Stage = status.stage
	if read.At.IsZero() && read.Fault == "" && status.outcome == treatment.TookPlace {
		read.Stage = treatment.Provisional // it is from before the treatment, however late it comes
	}
	read.Replaces = treatment.WholeKey
	if sent.ResourceType != TypeObservation {
		read.Issued, _ = timeOfDay("meta.lastUpdated", sent.Meta.LastUpdated) // without it, versions go by their stages
	}
	read.ID = cmp.Or(clip(sent.ID), sent.impliedID(read.Report))
	read.Keys = sent.keys(read.ID)
	return read, nil
}

// impliedID is the same for every sending of a resource that has no id.
func (t *treatmentResource) impliedID(report treatment.Report) string {
	name := fmt.Sprint(report.Item, report.At, t.Dosage.Dose.Value, t.Dosage.Dose.Code, t.Dosage.Route.words())
	if identifiers := Keys(t.Identifier); len(identifiers) > 0 {
		name = identifiers[0].Token()
	}
	return uuid.NewSHA1(uuid.NameSpaceURL, []byte(t.Subject.Key()+" "+name)).String()
}

// keys tie a result to its Specimen too.
func (t *treatmentResource) keys(id string) []string {
	const most = 10
	keys := []string{Refer(t.ResourceType, id).Reference}
	identifiers := Keys(t.Identifier)
	for _, identifier := range identifiers[:min(len(identifiers), most)] {
		keys = append(keys, string(t.ResourceType)+" "+clip(identifier.Token()))
	}
	if kind, specimen := t.Specimen.Target(); kind == TypeSpecimen {
		keys = append(keys, clip(Refer(kind, specimen).Reference))
	}
	ofSpecimen := Keys(append(member[[]Identifier](t.inner(t.Specimen), "identifier"), t.Specimen.Identifier))
	for _, identifier := range ofSpecimen[:min(len(ofSpecimen), most)] {
		if identifier.System == copyOf {
			keys = append(keys, Refer(TypeSpecimen, clip(identifier.Value)).Reference)
		} else {
			keys = append(keys, string(TypeSpecimen)+" "+clip(identifier.Token()))
		}
	}
	return keys
}

func (t *treatmentResource) administration(codes *terminology.TreatmentCodes, outcome treatment.Outcome) terminology.TreatmentRow {
	sent := terminology.Administration{
		Outcome: outcome, Drug: t.MedicationCodeableConcept.terms(), Route: t.Dosage.Route.terms(), Manner: t.Dosage.Method.terms(),
		Notes: CodeableConcept{Text: t.Dosage.Text}.terms(), Amount: t.Dosage.Dose.written(), Rate: t.Dosage.rate(),
	}
	medication := t.inner(t.MedicationReference)
	if medication != nil {
		sent.Drug = member[CodeableConcept](medication, "code").terms()
		sent.Manner = append(sent.Manner, member[CodeableConcept](medication, "form").terms()...)
		sent.Components = t.ingredientsOf(medication)
	}
	var startFault, endFault error
	sent.Start, startFault = timeOfDay("effective", cmp.Or(t.EffectiveDateTime, t.EffectivePeriod.Start))
	sent.End, endFault = timeOfDay("effective", t.EffectivePeriod.End)
	row := codes.Administered(sent)
	row.IsInfusion = row.IsInfusion || t.Status == "in-progress"
	row.Obstruct(startFault)
	row.Obstruct(endFault)
	if row.Item == "" {
		row.Remark = "its Medication is neither contained in it nor in the same Bundle"
	}
	return row
}

func (t *treatmentResource) ingredientsOf(medication members) (all []terminology.Concept) {
	const most = 20
	ingredients := member[[]members](medication, "ingredient")
	for _, ingredient := range ingredients[:min(len(ingredients), most)] {
		item := member[CodeableConcept](ingredient, "itemCodeableConcept")
		if other := t.inner(member[Reference](ingredient, "itemReference")); other != nil {
			item = member[CodeableConcept](other, "code")
		}
		all = append(all, item.terms())
	}
	return all
}

// inner is nil unless the reference is to a contained resource.
func (t *treatmentResource) inner(reference Reference) members {
	for _, resource := range t.Contained {
		if reference.Reference == "#"+member[string](resource, "id") {
			return resource
		}
	}
	return nil
}

func (d dosage) rate() terminology.Quantity {
	if d.RateQuantity.Value != "" {
		return d.RateQuantity.written()
	}
	rate := d.RateRatio.Numerator.written()
	rate.Per = d.RateRatio.Denominator.written().Duration()
	return rate
}

func (q Quantity) written() terminology.Quantity {
	return terminology.Quantity{Value: clip(string(q.Value)), Unit: []string{clip(q.Code), clip(q.Unit)}}
}

func (t *treatmentResource) sample(codes *terminology.TreatmentCodes, outcome treatment.Outcome) terminology.TreatmentRow {
	sample := terminology.Sample{Test: t.Code.terms(), Specimen: t.Type.terms()}
	collected := t.Collection.start()
	if specimen := t.inner(t.Specimen); specimen != nil {
		sample.Specimen = member[CodeableConcept](specimen, "type").terms()
		collected = member[sampling](specimen, "collection").start()
		if standings[TypeSpecimen][member[string](specimen, "status")].outcome != treatment.TookPlace {
			outcome = treatment.NotGiven
		}
	}
	for _, request := range t.Contained[:min(len(t.Contained), mostEnclosed)] {
		if t.ResourceType == TypeSpecimen && request.kind() == typeServiceRequest && member[string](request, "status") != "entered-in-error" {
			sample.Test = append(sample.Test, member[CodeableConcept](request, "code").terms()...)
		}
	}
	row := codes.Sampled(sample)
	row.Outcome = outcome
	var fault error
	row.At, fault = timeOfDay("collection", cmp.Or(collected, t.EffectiveDateTime, t.EffectiveInstant, t.EffectivePeriod.Start))
	row.Obstruct(fault)
	if row.At.IsZero() && fault == nil && row.Kind != "" && outcome == treatment.TookPlace {
		row.Outcome = treatment.NotGiven
		row.Remark = "the sample has not been collected, or the resource does not say when"
	}
	return row
}

// timeOfDay is zero for an empty text.
func timeOfDay(field string, text DateTime) (time.Time, error) {
	if text != "" && !text.HasTime() {
		return time.Time{}, problem.Invalid(field, "a date with no time of day cannot be set against a deadline")
	}
	at, err := text.start(field)
	return at.UTC(), err
}

// terms gives the first few codings, and the text. That names the coding too, if there is one and it has no name.
func (c CodeableConcept) terms() (concept terminology.Concept) {
	const most = 10
	for _, coding := range c.Coding[:min(len(c.Coding), most)] {
		concept = append(concept, terminology.NewTerm(clip(string(coding.System)), clip(coding.Code), clip(coding.Display)))
	}
	switch {
	case c.Text == "":
	case len(concept) == 1 && concept[0].Name == "":
		concept[0].Name = clip(c.Text)
	default:
		concept = append(concept, terminology.Term{Name: clip(c.Text)})
	}
	return concept
}

// IsCulture reports whether the Observation has the code of one.
func (o *Observation) IsCulture(codes *terminology.TreatmentCodes) bool {
	return slices.ContainsFunc(o.Code.Coding, func(coding Coding) bool {
		return codes.IsCulture(terminology.NewCode(string(coding.System), coding.Code))
	})
}
