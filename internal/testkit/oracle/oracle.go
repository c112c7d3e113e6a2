// Package oracle makes up synthetic stays that are plainly dangerous or plainly well, and says of
// each only whether a person must be paged or nobody may be. It imports nothing of Vigil's,
// so that it cannot share a mistake with the rules.
package oracle

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"time"
)

// StayLength is how long before the present every story's patient was admitted.
const StayLength = 45 * time.Minute

// Story is one stay, and what must come of it.
type Story struct {
	Seed      uint64
	AgeMonths int
	// Steps are in the order in which they reach Vigil.
	Steps    []Step
	MustPage bool
	told     []string
}

func (s Story) String() string { return fmt.Sprintf("seed %d: %s", s.Seed, strings.Join(s.told, "; ")) }

// Step has exactly one of its fields.
type Step struct {
	Set        *Set
	Order      *Order
	Correction *Correction
}

// Set is readings that were taken together.
type Set struct {
	Ago                 time.Duration
	Values              []Value
	Monitor, IsBackfill bool
}

// Value is a reading as the API takes it.
type Value struct{ Measure, Value, Unit string }

// Order changes the settings that it gives.
type Order struct {
	Ago           time.Duration
	Pregnant      bool
	GaveBirthAgo  time.Duration
	Scale2        bool
	Infection     bool
	OffWard       bool
	LimitsOnINR   bool
	ComfortCare   bool
	ActiveCareNow bool
}

// Correction amends the reading of a measure at a time or, with no new value, withdraws it.
type Correction struct {
	Ago   time.Duration
	Value Value
}

// The times of a story, before the present. Orders come before or after the set that matters.
const (
	earlyOrder = 40 * time.Minute
	earlierSet = 30 * time.Minute
	mainSet    = 20 * time.Minute
	laterSet   = 15 * time.Minute
	lateOrder  = 10 * time.Minute
)

type teller struct {
	*rand.Rand
	Story
	body body
	// after are orders that follow the readings.
	after []Step
}

// New gives the same story for the same seed.
func New(seed uint64) Story {
	t := &teller{Rand: rand.New(rand.NewPCG(seed, 0)), Story: Story{Seed: seed}} //nolint:gosec // It must be repeatable.
	t.body = pick(t, bodies)
	t.AgeMonths = t.between(t.body.months)
	t.tell("%s of %d months", t.body.name, t.AgeMonths)

	t.orderSettings()
	if t.IntN(3) == 0 {
		t.chartAWellPatient()
	} else {
		t.chartADanger()
	}
	t.Steps = append(t.Steps, t.after...)
	return t.Story
}

func pick[T any](t *teller, choices []T) T { return choices[t.IntN(len(choices))] }

func (t *teller) oneIn(n int) bool { return t.IntN(n) == 0 }

func (t *teller) tell(format string, args ...any) {
	t.told = append(t.told, fmt.Sprintf(format, args...))
}

func (t *teller) send(set Set) { t.Steps = append(t.Steps, Step{Set: &set}) }

func (t *teller) orderSettings() {
	order := Order{
		Pregnant:    t.body.pregnant,
		Infection:   t.oneIn(3),
		OffWard:     t.oneIn(6),
		LimitsOnINR: t.oneIn(6),
		Scale2:      t.body.mayHaveScale2 && t.oneIn(3),
	}
	if t.body.postnatal {
		order.GaveBirthAgo = time.Duration(1+t.IntN(26*24)) * time.Hour
	}
	if order == (Order{}) {
		return
	}
	if t.oneIn(3) {
		order.Ago = lateOrder
		t.after = append(t.after, Step{Order: &order})
	} else {
		order.Ago = earlyOrder
		t.Steps = append(t.Steps, Step{Order: &order})
	}
	t.tell("%+v", order)
}

func (t *teller) chartAWellPatient() {
	sets := []Set{{Ago: earlierSet, Values: t.wellSet()}, {Ago: mainSet, Values: t.wellSet()}}
	if t.oneIn(3) {
		sets[1].Values = t.refuseSome(sets[1].Values, nil)
	}
	if t.oneIn(3) {
		t.tell("a probe slips")
		sets = append(sets, t.slippedProbe()...)
	} else {
		t.Shuffle(len(sets), func(i, j int) { sets[i], sets[j] = sets[j], sets[i] })
	}
	t.tell("well: %v", sets)
	for _, set := range sets {
		t.sendWholeOrInParts(set)
	}
	if t.oneIn(3) {
		t.tell("a pulse is corrected")
		t.Steps = append(t.Steps, Step{Correction: &Correction{Ago: earlierSet, Value: t.whole(pulse, t.body.pulse)}})
	}
}

// slippedProbe is a monitor's stream, with nonsense for a few seconds in the middle.
func (t *teller) slippedProbe() (sets []Set) {
	for i := range 5 {
		values := []Value{t.whole(pulse, t.body.pulse), t.whole(saturation, span{97, 100})}
		if i == 2 {
			values = pick(t, [][]Value{
				{t.whole(pulse, span{0, 25}), t.whole(saturation, span{40, 65})},
				{t.whole(saturation, span{75, 85})},
				{{Measure: pulse, Value: notMeasurable}, {Measure: saturation, Value: notMeasurable}},
			})
		}
		sets = append(sets, Set{Ago: laterSet - time.Duration(i)*5*time.Second, Values: values, Monitor: true})
	}
	return sets
}

func (t *teller) chartADanger() {
	danger := pick(t, t.dangers())
	t.MustPage = true
	t.tell("%s: %v", danger.name, danger.values)

	set := Set{Ago: mainSet, Values: danger.values, Monitor: danger.byMonitor && t.oneIn(2)}
	if set.Monitor {
		t.tell("from a monitor")
	} else if !danger.isResult && t.IntN(4) > 0 {
		set.Values = t.refuseSome(replaced(t.wellSet(), danger.values), danger.values)
	}
	earlier := Set{Ago: earlierSet, Values: replaced(t.wellSet(), danger.before)}

	switch twist := t.IntN(9); {
	case twist == 0:
		t.tell("declared a backfill")
		t.MustPage = false
		set.IsBackfill = true
		earlier.IsBackfill = true
		t.send(earlier)
		t.send(set)
	case twist == 1 && len(t.after) == 0:
		t.underComfortCare(earlier, set)
	case twist == 2:
		t.tell("the set before it comes after it")
		t.sendWholeOrInParts(set)
		t.send(earlier)
	case twist == 3 && !set.Monitor:
		t.mistypedAsWell(earlier, set, danger.values)
	case twist == 4 && !set.Monitor:
		t.overtaken(earlier, set, danger)
	case twist == 5 && len(t.after) == 0: // a refusal ends the value, so a later order has nothing to judge
		t.tell("then the patient refuses")
		t.send(earlier)
		t.send(set)
		t.send(
			Set{Ago: laterSet, Values: []Value{{Measure: pulse, Value: refused}, {Measure: saturation, Value: refused}, {Measure: systolic, Value: refused}}},
		)
	default:
		if danger.before != nil || t.oneIn(2) {
			t.send(earlier)
		}
		t.sendWholeOrInParts(set)
	}
}

func (t *teller) underComfortCare(earlier, set Set) {
	t.Steps = append(t.Steps, Step{Order: &Order{Ago: earlyOrder - time.Minute, ComfortCare: true}})
	t.send(earlier)
	t.send(set)
	t.MustPage = t.oneIn(2)
	t.tell("under comfort care; lifted: %t", t.MustPage)
	if t.MustPage {
		t.after = append(t.after, Step{Order: &Order{Ago: lateOrder, ActiveCareNow: true}})
	}
}

func (t *teller) mistypedAsWell(earlier, set Set, truth []Value) {
	t.tell("typed as normal, then amended")
	t.send(earlier)
	set.Values = replaced(set.Values, t.harmless(truth))
	t.send(set)
	for _, value := range truth {
		t.Steps = append(t.Steps, Step{Correction: &Correction{Ago: mainSet, Value: value}})
	}
}

// overtaken has normal values come first, with a later time. A result must page regardless; vital signs must once those are withdrawn.
func (t *teller) overtaken(earlier, set Set, danger danger) {
	t.tell("newer normal values come first")
	newer := Set{Ago: laterSet, Values: t.harmless(danger.values)}
	t.send(earlier)
	t.send(newer)
	t.send(set)
	if danger.isResult {
		return
	}
	t.tell("and are withdrawn")
	for _, value := range newer.Values {
		t.Steps = append(t.Steps, Step{Correction: &Correction{Ago: laterSet, Value: Value{Measure: value.Measure}}})
	}
}

func (t *teller) sendWholeOrInParts(set Set) {
	if !t.oneIn(4) {
		t.send(set)
		return
	}
	t.tell("a value at a time")
	for _, i := range t.Perm(len(set.Values)) {
		part := set
		part.Values = set.Values[i : i+1]
		t.send(part)
	}
}

// refuseSome leaves alone the measures that show the danger.
func (t *teller) refuseSome(values, except []Value) []Value {
	values = slices.Clone(values)
	for i, value := range values {
		if t.oneIn(8) && !has(except, value.Measure) {
			values[i] = Value{Measure: value.Measure, Value: refused}
		}
	}
	return values
}

func has(values []Value, measure string) bool {
	return slices.ContainsFunc(values, func(value Value) bool { return value.Measure == measure })
}

func replaced(values, with []Value) []Value {
	kept := slices.DeleteFunc(slices.Clone(values), func(value Value) bool { return has(with, value.Measure) })
	return append(kept, with...)
}
