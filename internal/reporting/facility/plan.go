package facility

import (
	"fmt"
	"slices"
	"strings"

	"github.com/vigil-health/vigil/internal/format/fhir"
	"github.com/vigil-health/vigil/internal/problem"
)

// Plan says what to ask the server about a patient.
type Plan struct {
	LookBack     Duration `json:"look_back,omitempty"`
	Initial      []Query  `json:"initial" minItems:"1" maxItems:"50" doc:"These decide whether the patient is in the population."`
	Supplemental []Query  `json:"supplemental" maxItems:"50" doc:"These run only for those who are."`
}

// Query fetches one type. With neither parameters nor a reference, it reads the Patient.
type Query struct {
	ResourceType fhir.Type   `json:"resource_type"`
	Parameters   []Parameter `json:"parameters,omitempty"`
	Reference    Fetch       `json:"reference,omitempty" enum:"read,search" doc:"Fetch those that earlier results refer to."`
}

// Fetch is how resources that are referred to are asked for.
type Fetch string

// The ways.
const (
	ByRead   Fetch = "read"
	BySearch Fetch = "search"
)

// Parameter has a literal, a variable or the ids of a type fetched earlier.
type Parameter struct {
	Name     string    `json:"name" minLength:"1"`
	Literal  string    `json:"literal,omitempty"`
	Variable Variable  `json:"variable,omitempty" enum:"PatientId,LookbackStart,PeriodStart,PeriodEnd,StayStart"`
	Format   string    `json:"format,omitempty" example:"ge{0}"`
	IDsOf    fhir.Type `json:"ids_of,omitempty"`
	Unsent   bool      `json:"unsent,omitempty" doc:"Vigil applies this date or code to the results itself, and does not send it."`
}

// Formatted puts a value in the parameter's format, if it has one.
func (p Parameter) Formatted(value string) string {
	if p.Format == "" {
		return value
	}
	return strings.ReplaceAll(p.Format, "{0}", value)
}

// Variable is something known only when a query runs.
type Variable string

// The variables. StayStart is four days before the earliest admission that counts.
const (
	PatientID     Variable = "PatientId"
	LookbackStart Variable = "LookbackStart"
	PeriodStart   Variable = "PeriodStart"
	PeriodEnd     Variable = "PeriodEnd"
	StayStart     Variable = "StayStart"
)

// Supported are the types that can be acquired and normalized.
var Supported = []fhir.Type{
	"Condition", "Coverage", "Device", "DiagnosticReport", "Encounter", "Location", "Medication", "MedicationAdministration",
	"MedicationRequest", "Observation", "Organization", "Patient", "Practitioner", "Procedure", "ServiceRequest", "Specimen",
}

func checkType(kind fhir.Type) error {
	if !slices.Contains(Supported, kind) {
		return problem.Invalid("resource_type", "%.40q is not one of %v", kind, Supported)
	}
	return nil
}

// PlanFor gives the facility's plan for a trigger, or what the measure needs.
func (f *Facility) PlanFor(trigger Trigger) Plan {
	if plan, own := f.QueryPlans[trigger]; own {
		return plan
	}
	return f.defaultPlan()
}

// defaultPlan keeps to what US Core obliges a server to answer: no repeated parameter, no list of values, and no Observations
// without a category or a code. US Core has no MedicationAdministration, which the measure cannot do without.
func (f *Facility) defaultPlan() Plan {
	patient := Parameter{Name: "patient", Variable: PatientID}
	wholeStay := func(kind fhir.Type, date string, others ...Parameter) Query {
		return Query{ResourceType: kind, Parameters: append([]Parameter{patient, {Name: date, Variable: StayStart, Format: "ge{0}"}}, others...)}
	}
	observations := []Query{wholeStay(fhir.TypeObservation, "date", Parameter{Name: "category", Literal: "laboratory"})}
	for _, id := range measureIDs() {
		for _, code := range f.MeasuresByID()[id].Describe().ObservationCodes {
			observations = append(observations, Query{ResourceType: fhir.TypeObservation, Parameters: []Parameter{patient, {Name: "code", Literal: code}}})
		}
	}
	return Plan{
		Initial: []Query{
			{ResourceType: fhir.TypePatient},
			{ResourceType: fhir.TypeEncounter, Parameters: []Parameter{
				patient, {Name: "date", Variable: LookbackStart, Format: "ge{0}"}, {Name: "date", Variable: PeriodEnd, Format: "le{0}", Unsent: true},
			}},
			{ResourceType: "Location", Reference: ByRead},
		},
		Supplemental: append(observations,
			Query{ResourceType: "Specimen", Reference: ByRead},
			wholeStay("MedicationAdministration", "effective-time"), Query{ResourceType: "Medication", Reference: ByRead},
			wholeStay("Procedure", "date"), Query{ResourceType: "Condition", Parameters: []Parameter{patient}},
		),
	}
}

func (p Plan) check(trigger Trigger) error {
	if !slices.Contains([]Trigger{OnDischarge, Daily, Weekly, Monthly}, trigger) {
		return problem.Invalid("", "plans are for Discharge, Daily, Weekly and Monthly")
	}
	if err := p.LookBack.check("look_back"); err != nil {
		return err
	}
	if err := checkQueries("initial", p.Initial); err != nil {
		return err
	}
	if err := checkQueries("supplemental", p.Supplemental); err != nil {
		return err
	}
	for _, needed := range []fhir.Type{fhir.TypePatient, fhir.TypeEncounter} {
		if !slices.ContainsFunc(p.Initial, func(q Query) bool { return q.ResourceType == needed }) {
			return problem.Invalid("initial", "needs a query for %s, or nobody would be in the population", needed)
		}
	}
	return nil
}

func checkQueries(field string, queries []Query) error {
	for i, query := range queries {
		if err := query.check(); err != nil {
			return problem.Within(fmt.Sprintf("%s[%d]", field, i), err)
		}
	}
	return nil
}

func (q Query) check() error {
	batched := 0
	for i, p := range q.Parameters {
		if p.IDsOf != "" {
			batched++
		}
		sources := slices.DeleteFunc([]string{p.Literal, string(p.Variable), string(p.IDsOf)}, func(text string) bool { return text == "" })
		badFormat := p.Format != "" && !strings.Contains(p.Format, "{0}")
		if len(sources) != 1 || batched > 1 || badFormat {
			field := fmt.Sprintf("parameters[%d]", i)
			return problem.Invalid(field, "needs one of literal, variable and ids_of (at most one in a query), and {0} in any format")
		}
	}
	if slices.ContainsFunc(q.Parameters, Parameter.cannotBeUnsent) {
		return problem.Invalid("parameters", "only date, effective-time and code, with a literal or a time, can be unsent")
	}
	if !q.isForOnePatient() {
		return problem.Invalid("", "needs either a reference, or a parameter with PatientId or ids_of")
	}
	return checkType(q.ResourceType)
}

func (q Query) isForOnePatient() bool {
	switch {
	case q.Reference != "":
		return len(q.Parameters) == 0
	case len(q.Parameters) == 0:
		return q.ResourceType == fhir.TypePatient
	default:
		return slices.ContainsFunc(q.Parameters, func(p Parameter) bool { return p.IDsOf != "" || p.Variable == PatientID })
	}
}

func (p Parameter) cannotBeUnsent() bool {
	return p.Unsent && (p.IDsOf != "" || p.Variable == PatientID || !slices.Contains([]string{"date", "effective-time", "code"}, p.Name))
}
