package hl7

import (
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/vigil-health/vigil/internal/clinical/treatment"
	"github.com/vigil-health/vigil/internal/format/terminology"
	"github.com/vigil-health/vigil/internal/problem"
)

// dose is an RXA segment and its route.
type dose struct {
	rxa, rxr segment
	number   int
}

// completions are the values of RXA-20.
var completions = map[string]treatment.Outcome{
	"": treatment.TookPlace, "CP": treatment.TookPlace, "PA": treatment.Interrupted, "RE": treatment.NotGiven, "NA": treatment.NotGiven,
}

// Record systems put their own word for what the nurse did in RXA-20, or among the notes in RXA-9.
const (
	notGivenActions = `not (given|administered|done|started)|(with)?held|(mar )?hold|(patient )?refused|missed|omitted|cancell?ed( entry)?|pending|wasted|(\w+ )?in error`
	stopActions     = `stopped|paused`
	runningActions  = `rate(\W+dose)? (change|verif)\w*|restarted|infusion completed?`
)

var (
	notGivenWords = regexp.MustCompile(`(?i)\b(` + notGivenActions + `|` + stopActions + `)\b|^due\W*$`)

	notGivenAction = wholeAction(notGivenActions + `|due`)
	stopAction     = wholeAction(stopActions)
	givenAction    = wholeAction(`given( by other)?|administered|completed?|(new|begin) bag|bolus|started|` + runningActions)
	followUpAction = wholeAction(stopActions + `|` + runningActions)
)

func wholeAction(words string) *regexp.Regexp { return regexp.MustCompile(`(?i)^(` + words + `)$`) }

// namesAction reports whether a field's code or its name is an action, and no more.
func namesAction(coded field, action *regexp.Regexp) bool {
	return action.MatchString(coded.part(1).short()) || action.MatchString(coded.part(2).short())
}

func (r *reader) readDoses(g *orderGroup) {
	mixture := g.mixture()
	for _, d := range g.doses {
		r.addTreatment(g, r.readDose(g, d, mixture))
	}
}

// mixture leaves out a component that has an RXA of its own, since that says whether it was given.
func (g *orderGroup) mixture() (sent terminology.Administration) {
	var reported terminology.Concept
	for _, d := range g.doses {
		reported = append(reported, conceptIn(d.rxa.at(5))...)
	}
	for _, rxc := range g.components {
		component := conceptIn(rxc.at(2))
		sent.HasAdditive = sent.HasAdditive || isOneOf(rxc.at(1), "A")
		if !component.Shares(reported) {
			sent.Components = append(sent.Components, component)
		}
	}
	return sent
}

func (r *reader) readDose(g *orderGroup, d dose, sent terminology.Administration) terminology.TreatmentRow {
	rxa := d.rxa
	rxr := d.rxr
	if rxr.name() == "" {
		rxr = g.route
	}
	sent.Drug = g.drugOf(rxa)
	sent.Route = conceptIn(rxr.at(1))
	sent.Manner = slices.Concat(conceptIn(rxa.at(8)), conceptIn(rxr.at(4)))
	sent.Notes = conceptIn(rxa.at(9))
	sent.IsFollowUp = namesAction(rxa.at(9), followUpAction) || namesAction(rxa.at(20), followUpAction)
	sent.Amount = quantityIn(rxa.at(6), rxa.at(7))
	sent.Rate = g.prescribedRate()
	readPerTime(rxa.at(12).short(), &sent)

	var statusFault, startFault, endFault error
	sent.Outcome, statusFault = outcomeOf(rxa)
	sent.Start, startFault = r.timeOfDay("RXA-3", rxa.at(3))
	sent.End, endFault = r.timeOfDay("RXA-4", rxa.at(4))

	row := r.Treatments.Administered(sent)
	row.Obstruct(statusFault)
	row.Obstruct(startFault)
	row.Obstruct(endFault)
	row.Position = d.number
	row.Keys = g.keys()
	row.Dose = rxa.at(1).short() + "." + rxa.at(2).short()
	row.Issued, _ = r.timeOfDay("RXA-22", rxa.at(22)) // without it, versions go by their stages
	switch {
	case isOneOf(rxa.at(21), "D"), g.isCancelled():
		row.Outcome = treatment.NotGiven
		row.Stage = treatment.Withdrawn
		row.Replaces = treatment.OneDose
	case isOneOf(rxa.at(21), "U"), isOneOf(g.orc.at(1), "XO", "XX"):
		row.Stage = treatment.Corrected
		row.Replaces = treatment.OneDose
	case !isOneOf(rxa.at(21), "", "A", "X"):
		row.Obstruct(problem.Invalid("RXA-21", "%.10q is not an action code", rxa.at(21).text()))
	}
	return row
}

func outcomeOf(rxa segment) (treatment.Outcome, error) {
	status := rxa.at(20)
	notes := rxa.at(9)
	code := strings.ToUpper(status.part(1).short())
	outcome, isKnown := completions[code]
	switch {
	case namesAction(status, notGivenAction), namesAction(status, stopAction):
		return treatment.NotGiven, nil
	case !isKnown && namesAction(status, givenAction):
		outcome = treatment.TookPlace
	case !isKnown:
		return treatment.TookPlace, problem.Invalid("RXA-20", "%.10q is not a completion status", code)
	}
	switch {
	case rxa.at(18).text() != "": // a reason for refusing
		return treatment.NotGiven, nil
	case namesAction(notes, notGivenAction), code == "" && notGivenWords.MatchString(notes.short()):
		return treatment.NotGiven, nil
	default:
		return outcome, nil
	}
}

// drugOf adds the order's codes only if they are for the same drug, since another may have been given in its place.
func (g *orderGroup) drugOf(rxa segment) terminology.Concept {
	given := conceptIn(rxa.at(5))
	ordered := conceptIn(g.prescribed.at(1))
	if g.prescribed.name() == "RXE" {
		ordered = conceptIn(g.prescribed.at(2))
	}
	if len(given) == 0 || given.Shares(ordered) {
		return slices.Concat(given, ordered)
	}
	return given
}

func (g *orderGroup) prescribedRate() terminology.Quantity {
	if g.prescribed.name() == "RXE" {
		return quantityIn(g.prescribed.at(23), g.prescribed.at(24))
	}
	return quantityIn(g.prescribed.at(21), g.prescribed.at(22))
}

func quantityIn(value, unit field) terminology.Quantity {
	return terminology.Quantity{Value: value.part(1).short(), Unit: []string{unit.part(1).short(), unit.part(2).short()}}
}

var (
	perTimeUnit = regexp.MustCompile(`^([SMHD])(\d{0,5})$`)
	writtenRate = regexp.MustCompile(`^([\d.]+) ?(\D.*)$`)
	timeUnits   = map[string]time.Duration{"S": time.Second, "M": time.Minute, "H": time.Hour, "D": 24 * time.Hour}
)

// readPerTime reads RXA-12: the time over which the amount runs, such as M30, or a rate in words.
func readPerTime(text string, sent *terminology.Administration) {
	if parts := perTimeUnit.FindStringSubmatch(strings.ToUpper(text)); parts != nil {
		count, _ := strconv.Atoi(parts[2]) // none means one
		sent.Amount.Per = time.Duration(max(count, 1)) * timeUnits[parts[1]]
	} else if parts := writtenRate.FindStringSubmatch(text); parts != nil {
		sent.Rate = terminology.Quantity{Value: parts[1], Unit: []string{parts[2]}}
	}
}
