package hl7

import (
	"slices"
	"sort"
	"strings"
	"time"

	"github.com/vigil-health/vigil/internal/clinical/treatment"
	"github.com/vigil-health/vigil/internal/format/terminology"
	"github.com/vigil-health/vigil/internal/problem"
)

// The messages of treatments. The triggers O01 and none are those of the oldest versions.
var (
	administrations     = []Event{"RAS^O17", "RAS^O01", "RAS^"}
	specimenFirstOrders = []Event{"OML^O33", "OML^O35"}
	treatmentEvents     = slices.Concat(administrations, specimenFirstOrders, []Event{"OML^O21", "ORM^O01", "ORM^"})
)

// HasOnlyTreatments reports whether the message is one of administrations or of orders, which give no readings.
func (e Event) HasOnlyTreatments() bool { return slices.Contains(treatmentEvents, e) }

// orderGroup is the segments of one order, whatever their sequence in the message.
type orderGroup struct {
	patient *Patient
	// first and last are the numbers of its segments.
	first, last int
	orc, obr    segment
	specimens   []segment
	// results are among the patient's rows, and ignored has the positions of those that are a culture's.
	results []*Row
	ignored map[int]bool
	// observations are all its OBX segments, including those that give no row.
	observations []segment

	// prescribed is the RXE or else the RXO, and route the RXR that goes with it.
	prescribed, route segment
	components        []segment
	doses             []dose
}

// readTreatments follows the reading of the patients and their results.
func (r *reader) readTreatments() {
	if !r.Event.HasResults() && !r.Event.HasOnlyTreatments() {
		return
	}
	groups := r.orderGroups()
	for _, patient := range r.Patients {
		for i := range patient.Rows {
			if group := groupOf(groups, patient.Rows[i].Position); group != nil {
				group.results = append(group.results, &patient.Rows[i])
			}
		}
	}
	for _, group := range groups {
		if slices.Contains(administrations, r.Event) {
			r.readDoses(group)
		} else {
			r.readCulture(group)
		}
	}
	r.excuseIgnored(groups)
}

// groupOf is nil for a segment that belongs to no order.
func groupOf(groups []*orderGroup, number int) *orderGroup {
	next := sort.Search(len(groups), func(i int) bool { return groups[i].last >= number })
	if next == len(groups) || groups[next].first > number {
		return nil
	}
	return groups[next]
}

func (r *reader) orderGroups() []*orderGroup {
	var groups []*orderGroup
	var current *orderGroup
	var leading []segment
	patients := 0
	for i, line := range r.text {
		name := line[:min(len(line), len("PID"))]
		if name == "PID" && r.msh.segment(line).name() == name {
			patients++
			current = nil
			leading = nil
		}
		if patients > 0 && slices.Contains([]string{"ORC", "OBR", "SPM", "RXO", "RXE", "RXR", "RXC", "RXA"}, name) {
			s := r.msh.segment(line)
			if name == "SPM" && r.specimenLeads(current) {
				leading = []segment{s}
				current = nil
				continue
			}
			if r.startsGroup(name, current) {
				next := &orderGroup{patient: &r.Patients[patients-1], first: i + 1, specimens: leading}
				if name == "OBR" && current != nil && r.Event.HasOnlyTreatments() {
					next.orc = current.orc // several tests under one order
				}
				current = next
				groups = append(groups, current)
			}
			current.add(s, i+1)
		}
		if current != nil && name == "OBX" && r.Event.HasResults() {
			current.observations = append(current.observations, r.msh.segment(line))
		}
		if current != nil {
			current.last = i + 1
		}
	}
	return groups
}

// specimenLeads is false for a sender that puts the specimen after its order, whatever the standard says.
func (r *reader) specimenLeads(current *orderGroup) bool {
	comesFirst := slices.Contains(specimenFirst, r.Event) || slices.Contains(specimenFirstOrders, r.Event)
	return current == nil || comesFirst && len(current.specimens) > 0
}

func (r *reader) startsGroup(name string, current *orderGroup) bool {
	switch {
	case current == nil:
		return true
	case name == "ORC":
		return !r.Event.hasLateORC() || current.orc.name() != ""
	default:
		return name == "OBR" && current.obr.name() != ""
	}
}

func (g *orderGroup) add(s segment, number int) {
	const most = 20
	switch name := s.name(); {
	case name == "ORC":
		g.orc = s
	case name == "OBR":
		g.obr = s
	case name == "SPM" && len(g.specimens) < most:
		g.specimens = append(g.specimens, s)
	case name == "RXO", name == "RXE":
		g.prescribed = s
		g.components = nil // the pharmacy's take the place of the prescriber's
	case name == "RXC" && len(g.components) < most:
		g.components = append(g.components, s)
	case name == "RXA":
		g.doses = append(g.doses, dose{rxa: s, number: number})
	case name == "RXR" && len(g.doses) == 0:
		g.route = s
	case name == "RXR":
		for i := len(g.doses) - 1; i >= 0 && g.doses[i].rxr.name() == ""; i-- {
			g.doses[i].rxr = s
		}
	}
}

// keys are the filler's number and the placer's. A later message may have only one of them.
func (g *orderGroup) keys() (keys []string) {
	for _, number := range []struct {
		whose string
		field int
	}{{"filler", 3}, {"placer", 2}} {
		for _, s := range []segment{g.obr, g.orc} {
			if value := s.at(number.field).part(1).short(); value != "" {
				keys = append(keys, number.whose+" "+value)
				break
			}
		}
	}
	return keys
}

// isCancelled reads ORC-1. An order that is discontinued was carried out until then.
func (g *orderGroup) isCancelled() bool { return isOneOf(g.orc.at(1), "CA", "OC", "CR") }

func isOneOf(coded field, codes ...string) bool {
	return slices.Contains(codes, strings.ToUpper(coded.part(1).text()))
}

// conceptIn reads the codes and names of a coded field, and its original text.
func conceptIn(coded field) (concept terminology.Concept) {
	for _, first := range []int{1, 4, 10} {
		if coded.part(first).text() != "" || coded.part(first+1).text() != "" {
			concept = append(concept, terminology.NewTerm(coded.part(first+2).short(), coded.part(first).short(), coded.part(first+1).short()))
		}
	}
	if original := coded.part(9).short(); original != "" {
		concept = append(concept, terminology.Term{Name: original})
	}
	return concept
}

// timeOfDay is zero if the field is empty. A date alone cannot be set against a deadline.
func (r *reader) timeOfDay(name string, f field) (time.Time, error) {
	at, err := r.read(name, f)
	if err == nil && at.DayOnly {
		return time.Time{}, problem.Invalid(name, "a date with no time of day cannot be set against a deadline")
	}
	return at.UTC(), err
}

func (r *reader) addTreatment(g *orderGroup, row terminology.TreatmentRow) {
	row.Sent = r.Sent.UTC()
	if len(row.Keys) == 0 {
		row.Keys = []string{treatment.UnnumberedKey(row.Item)}
		if row.Replaces == treatment.WholeKey {
			row.Replaces = treatment.OneDose
		}
	}
	g.patient.Treatments = append(g.patient.Treatments, row)
}
