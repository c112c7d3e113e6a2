package oracle

import (
	"slices"
	"strconv"
)

const (
	pulse       = "heart_rate"
	respiration = "respiratory_rate"
	saturation  = "spo2"
	systolic    = "systolic_bp"
	diastolic   = "diastolic_bp"
	temperature = "temperature"
	onOxygen    = "on_oxygen"
	oxygenFlow  = "oxygen_flow"

	refused       = "refused"
	notMeasurable = "not_measurable"
)

// span includes both ends.
type span struct{ least, most int }

// body is what any textbook calls normal for one kind of patient, and what it calls alarming.
type body struct {
	name                                    string
	months                                  span
	pregnant, postnatal, mayHaveScale2      bool
	pulse, respiration, systolic, diastolic span
	// shockPulse and shockSystolic come together.
	shockPulse, shockSystolic, slowPulse, fastBreathing span
}

var bodies = []body{
	{
		name: "an infant", months: span{0, 11},
		pulse: span{120, 145}, respiration: span{32, 46}, systolic: span{74, 88}, diastolic: span{40, 50},
		shockPulse: span{195, 230}, shockSystolic: span{40, 52}, slowPulse: span{0, 60}, fastBreathing: span{75, 110},
	},
	{
		name: "a toddler", months: span{12, 59},
		pulse: span{95, 130}, respiration: span{22, 34}, systolic: span{84, 98}, diastolic: span{48, 60},
		shockPulse: span{180, 210}, shockSystolic: span{45, 60}, slowPulse: span{0, 50}, fastBreathing: span{65, 90},
	},
	{
		name: "a child", months: span{60, 155},
		pulse: span{82, 110}, respiration: span{20, 24}, systolic: span{92, 108}, diastolic: span{55, 68},
		shockPulse: span{165, 200}, shockSystolic: span{50, 68}, slowPulse: span{0, 45}, fastBreathing: span{52, 70},
	},
	{
		name: "a teenager", months: span{156, 190},
		pulse: span{72, 95}, respiration: span{15, 20}, systolic: span{102, 118}, diastolic: span{60, 75},
		shockPulse: span{140, 180}, shockSystolic: span{55, 75}, slowPulse: span{0, 38}, fastBreathing: span{42, 60},
	},
	grown(body{name: "an adult", months: span{193, 1140}, mayHaveScale2: true, pulse: span{58, 88}}),
	grown(body{name: "a pregnant woman", months: span{193, 540}, pregnant: true, pulse: span{74, 90}}),
	grown(body{name: "a pregnant teenager", months: span{170, 190}, pregnant: true, pulse: span{74, 90}}),
	grown(body{name: "a new mother", months: span{193, 540}, postnatal: true, pulse: span{74, 90}}),
}

func grown(b body) body {
	b.respiration = span{15, 19}
	b.systolic = span{112, 119}
	b.diastolic = span{66, 82}
	b.shockPulse = span{135, 170}
	b.shockSystolic = span{55, 80}
	b.slowPulse = span{0, 35}
	b.fastBreathing = span{42, 55}
	return b
}

func (t *teller) between(s span) int { return s.least + t.IntN(s.most-s.least+1) }

func (t *teller) whole(measure string, s span) Value {
	return Value{Measure: measure, Value: strconv.Itoa(t.between(s))}
}

func (t *teller) tenths(measure string, s span, unit string) Value {
	return Value{Measure: measure, Value: strconv.FormatFloat(float64(t.between(s))/10, 'f', 1, 64), Unit: unit}
}

func (t *teller) wellSet() []Value {
	return []Value{
		t.whole(pulse, t.body.pulse), t.whole(respiration, t.body.respiration), t.whole(saturation, span{97, 100}),
		t.whole(systolic, t.body.systolic), t.whole(diastolic, t.body.diastolic), t.tenths(temperature, span{364, 371}, "Cel"),
		{Measure: "acvpu", Value: "A"}, {Measure: onOxygen, Value: "false"},
		{Measure: "capillary_refill", Value: "2"}, {Measure: "respiratory_distress", Value: "none"},
	}
}

// harmless gives a normal value in place of each.
func (t *teller) harmless(values []Value) []Value {
	normal := append(t.wellSet(),
		Value{Measure: oxygenFlow, Value: "0"}, Value{Measure: "gcs_total", Value: "15"},
		t.tenths("potassium", span{38, 48}, "mmol/L"), t.tenths("glucose", span{45, 70}, "mmol/L"), t.tenths("lactate", span{6, 15}, "mmol/L"),
	)
	return slices.DeleteFunc(normal, func(value Value) bool { return !has(values, value.Measure) })
}

// danger is values that no clinician would leave until the next round.
type danger struct {
	name   string
	values []Value
	// before is how the patient was earlier, where the danger lies in the change.
	before              []Value
	byMonitor, isResult bool
}

func (t *teller) dangers() []danger {
	b := t.body
	absent := t.Perm(4)[:2+t.IntN(3)]
	var unmeasurable []Value
	for _, i := range absent {
		unmeasurable = append(unmeasurable, Value{Measure: []string{pulse, respiration, saturation, systolic}[i], Value: notMeasurable})
	}
	all := []danger{
		{name: "unconscious", values: []Value{{Measure: "acvpu", Value: pick(t, []string{"P", "U"})}}},
		{name: "in a coma", values: []Value{t.whole("gcs_total", span{3, 8})}},
		{
			name:      "in shock",
			byMonitor: true,
			values:    []Value{t.whole(pulse, b.shockPulse), t.whole(systolic, b.shockSystolic), t.whole(diastolic, span{20, 35})},
		},
		{name: "hypoxic", byMonitor: true, values: []Value{t.whole(saturation, span{55, 82})}},
		{name: "barely breathing", byMonitor: true, values: []Value{t.whole(respiration, span{0, 6})}},
		{name: "fighting for breath", byMonitor: true, values: []Value{t.whole(respiration, b.fastBreathing)}},
		{name: "a failing pulse", byMonitor: true, values: []Value{t.whole(pulse, b.slowPulse)}},
		{name: "hypothermic", byMonitor: true, values: []Value{t.tenths(temperature, span{290, 340}, "Cel")}},
		{name: "septic", values: []Value{
			t.whole(pulse, b.shockPulse), t.whole(respiration, b.fastBreathing), t.whole(saturation, span{88, 92}), t.tenths(temperature, span{392, 399}, "Cel"),
		}},
		{name: "past measuring", byMonitor: true, values: unmeasurable},
		{
			name:   "needing far more oxygen",
			before: []Value{{Measure: onOxygen, Value: "false"}, {Measure: oxygenFlow, Value: "0"}},
			values: []Value{{Measure: onOxygen, Value: "true"}, t.whole(oxygenFlow, span{10, 15})},
		},
		{name: "hyperkalaemic", isResult: true, values: []Value{t.tenths("potassium", span{68, 90}, "mmol/L")}},
		{name: "hypoglycaemic", isResult: true, values: []Value{t.tenths("glucose", span{10, 29}, "mmol/L")}},
		{name: "acidotic", isResult: true, values: []Value{t.tenths("lactate", span{50, 150}, "mmol/L")}},
	}
	if b.pregnant || b.postnatal {
		all = append(
			all,
			danger{name: "pre-eclamptic", byMonitor: true, values: []Value{t.whole(systolic, span{165, 200}), t.whole(diastolic, span{100, 118})}},
		)
	}
	return all
}
