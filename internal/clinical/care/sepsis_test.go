package care_test

import (
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/vigil-health/vigil/internal/clinical"
	"github.com/vigil-health/vigil/internal/clinical/care"
	"github.com/vigil-health/vigil/internal/clinical/triage"
	"github.com/vigil-health/vigil/internal/policy"
	"github.com/vigil-health/vigil/internal/testkit/charttest"
)

var hospital = policy.Default()

// patient is a bundle whose time zero is hour 0 of its chart.
type patient struct {
	t       *testing.T
	bundle  care.Bundle
	chart   care.Chart
	subject triage.Subject
}

func at(offset string) time.Time {
	span, err := time.ParseDuration(offset)
	if err != nil {
		panic(err)
	}
	return charttest.Start.Add(span)
}

func open(t *testing.T, protocol care.Protocol, chart string) *patient {
	return openOf(t, hospital.Bundles, protocol, chart)
}

func openOf(t *testing.T, kinds care.Definitions, protocol care.Protocol, chart string) *patient {
	p := &patient{
		t: t, bundle: care.Bundle{Protocol: protocol, TimeZero: charttest.Start},
		chart: care.Chart{Sustain: hospital.Rules.Sustain}, subject: triage.Subject{Policy: &hospital.Alerts},
	}
	p.bundle.Define(kinds[protocol])
	return p.charted(chart).review("0s")
}

func (p *patient) charted(chart string) *patient {
	p.chart.Readings = append(p.chart.Readings, charttest.Readings(p.t, chart)...)
	slices.SortStableFunc(p.chart.Readings, func(a, b *clinical.Reading) int { return a.At.Compare(b.At) })
	return p
}

func (p *patient) review(offset string) *patient {
	before := p.bundle.Elements
	p.subject.Now = at(offset)
	p.bundle.Review(&hospital.SepsisBundles, p.chart, p.subject.Now)
	p.bundle.Alert(&p.subject, before)
	return p
}

// did reads records such as "blood_cultures=10m antibiotics=20m fluids=no", where no means contraindicated.
func (p *patient) did(records string) *patient {
	for word := range strings.FieldsSeq(records) {
		name, when, _ := strings.Cut(word, "=")
		record := care.StaffRecord{Status: care.Contraindicated, At: charttest.Start, Reason: "synthetic reason"}
		if when != "no" {
			start, finish, finished := strings.Cut(when, "..")
			record = (care.StaffRecord{Status: care.Done, At: at(start)})
			if finished {
				record.FinishedAt = at(finish)
			}
		}
		require.NoError(p.t, p.bundle.Record(p.chart, care.ElementName(name), record))
	}
	return p
}

// conditional describes the elements beyond the first three, as name:status:deadline.
func (p *patient) conditional() string {
	var words []string
	for _, e := range p.bundle.Elements[3:] {
		due := "none"
		if !e.DueAt.IsZero() {
			due = strings.TrimSuffix(e.DueAt.Sub(charttest.Start).String(), "0s")
		}
		words = append(words, fmt.Sprintf("%s:%s:%s", e.Name, e.Status, strings.Replace(due, "h0m", "h", 1)))
	}
	return strings.Join(words, " ")
}

func (p *patient) pages() (count int) {
	for _, episode := range p.subject.Episodes {
		count += len(episode.PageRequests)
	}
	return count
}

func TestConditionalElementsAppearWithTheirCondition(t *testing.T) {
	const hour1, sep1 care.Protocol = "hour-1", "sep-1"
	for _, test := range []struct {
		name                 string
		protocol             care.Protocol
		chart, records, want string
	}{
		{"lactate of 2 needs nothing", hour1, "10m lactate=2", "", ""},
		{"lactate above 2", hour1, "10m lactate=2.1", "", "repeat_lactate:pending:4h"},
		{"18 mg/dL is 2 mmol/L", hour1, "10m lactate=18@mg/dL", "", ""},
		{"a bound above 2", hour1, "10m lactate=>2", "", "repeat_lactate:pending:4h"},
		{"lactate just below 4", hour1, "10m lactate=3.9", "", "repeat_lactate:pending:4h"},
		{"lactate of 4", hour1, "10m lactate=4", "", "repeat_lactate:pending:4h fluids:pending:1h"},
		{"the repeat completes itself", hour1, "10m lactate=3; 4h lactate=1", "", "repeat_lactate:done:4h"},
		{"a late repeat", hour1, "10m lactate=3; 241m lactate=1", "", "repeat_lactate:late:4h"},
		{"a rise after a normal lactate", hour1, "10m lactate=1; 2h lactate=5", "", "repeat_lactate:pending:4h fluids:pending:3h"},
		{"a rise after the watch", hour1, "10m lactate=1; 361m lactate=5", "", ""},
		{"a first lactate after the watch", hour1, "7h lactate=3", "", "repeat_lactate:pending:11h"},
		{"pressures at the edge", hour1, "10m systolic_bp=90 map=65", "", ""},
		{"low systolic", hour1, "10m systolic_bp=89", "", "fluids:pending:1h"},
		{"low mean pressure", hour1, "10m systolic_bp=100 map=64", "", "fluids:pending:1h"},
		{"low at the last set before time zero", hour1, "-30m systolic_bp=85", "", "fluids:pending:1h"},
		{"recovered before time zero", hour1, "-2h systolic_bp=85; -30m systolic_bp=120", "", ""},
		{"an arterial line's blip", hour1, charttest.Stream(0, 120, "map=80") + charttest.Stream(125, 240, "map=50"), "", ""},
		{"an arterial line's lasting low", hour1, charttest.Stream(0, 120, "map=80") + charttest.Stream(125, 245, "map=50"), "", "fluids:pending:1h"},
		{"one low pressure from a cuff", hour1, "5m monitor map=80; 10m monitor map=50", "", "fluids:pending:1h"},
		{"fluids work", hour1, "systolic_bp=85; 40m systolic_bp=110", "fluids=10m", "fluids:done:1h"},
		{"fluids fail", hour1, "systolic_bp=85; 40m systolic_bp=85", "fluids=10m", "fluids:done:1h vasopressors:pending:1h"},
		{"fluids are contraindicated", hour1, "systolic_bp=85; 90m systolic_bp=85", "fluids=no", "fluids:contraindicated:1h vasopressors:pending:2h30m"},
		{"a charted infusion", hour1, "systolic_bp=85; 40m systolic_bp=85; 50m norepinephrine=0.1", "fluids=10m", "fluids:done:1h vasopressors:done:1h"},
		{"an infusion already running", hour1, "-1h norepinephrine=0.1; systolic_bp=85; 40m systolic_bp=85", "fluids=10m", "fluids:done:1h vasopressors:done:1h"},
		{"an infusion that had stopped", hour1, "-1h norepinephrine=0.1; systolic_bp=85 norepinephrine=0; 40m systolic_bp=85", "fluids=10m", "fluids:done:1h vasopressors:pending:1h"},
		{"fluids that nothing called for", hour1, "", "fluids=10m", "fluids:done:none"},

		{"one low reading", sep1, "10m systolic_bp=85 map=60", "", ""},
		{"two within 3 h", sep1, "10m systolic_bp=85; 1h systolic_bp=120; 190m systolic_bp=85", "", "fluids:pending:6h10m"},
		{"two further apart", sep1, "10m systolic_bp=85; 191m systolic_bp=85", "", ""},
		{"two before time zero", sep1, "-2h systolic_bp=85; -1h systolic_bp=85", "", "fluids:pending:3h"},
		{"shock by lactate", sep1, "30m lactate=4", "", "repeat_lactate:pending:6h fluids:pending:3h30m reassessment:pending:6h30m"},
		{"shock at time zero", sep1, "-1h lactate=4", "fluids=1h reassessment=2h", "repeat_lactate:pending:6h fluids:done:3h reassessment:done:6h"},
		{"low only while fluids run", sep1, "systolic_bp=85; 10m systolic_bp=85; 40m systolic_bp=85; 100m systolic_bp=85", "fluids=30m", "fluids:done:3h10m"},
		{"low after fluids", sep1, "systolic_bp=85; 10m systolic_bp=85; 55m systolic_bp=85; 1h systolic_bp=85", "fluids=30m..50m",
			"fluids:done:3h10m vasopressors:pending:7h reassessment:pending:7h"},
		{"vasopressors are timed from the onset of shock", sep1, "lactate=5; 2h systolic_bp=85; 130m systolic_bp=85", "fluids=30m",
			"repeat_lactate:pending:6h fluids:done:3h vasopressors:pending:6h reassessment:pending:6h"},
	} {
		t.Run(string(test.protocol)+"/"+test.name, func(t *testing.T) {
			assert.Equal(t, test.want, open(t, test.protocol, test.chart).did(test.records).review("0s").conditional())
		})
	}
}

func TestHowABundleEnds(t *testing.T) {
	for _, test := range []struct {
		name             string
		protocol         care.Protocol
		chart, records   string
		want             care.Status
		antibioticsFirst bool
	}{
		{"all on the deadline", "hour-1", "1h lactate=1", "blood_cultures=1h antibiotics=1h", care.Compliant, false},
		{"a second after", "hour-1", "lactate=1", "blood_cultures=1h antibiotics=1h1s", care.Late, false},
		{"three hours for SEP-1", "sep-1", "3h lactate=1", "blood_cultures=2h antibiotics=3h", care.Compliant, false},
		{"antibiotics first", "hour-1", "lactate=1", "antibiotics=10m blood_cultures=20m", care.Late, true},
		{"antibiotics and no cultures", "hour-1", "lactate=1", "antibiotics=10m", care.Open, true},
		{"recorded in the other order", "hour-1", "lactate=1", "antibiotics=20m blood_cultures=10m", care.Compliant, false},
		{"cultures contraindicated", "hour-1", "lactate=1", "antibiotics=20m blood_cultures=no", care.Compliant, false},
		{"treated before time zero", "sep-1", "-6h lactate=1", "antibiotics=-24h blood_cultures=-48h", care.Compliant, false},
		{"a lactate too old for SEP-1", "sep-1", "-361m lactate=1", "blood_cultures=1m antibiotics=2m", care.Open, false},
		{"a lactate too old for hour-1", "hour-1", "-181m lactate=1", "blood_cultures=1m antibiotics=2m", care.Open, false},
		{"a lactate that proves nothing", "hour-1", "lactate=<5; 1m lactate=refused", "blood_cultures=1m antibiotics=2m", care.Open, false},
	} {
		t.Run(test.name, func(t *testing.T) {
			bundle := open(t, test.protocol, test.chart).did(test.records).review("5h").bundle
			assert.Equal(t, test.want, bundle.Status)
			assert.Equal(t, test.want == care.Open, bundle.EndedAt == nil)
			assert.Equal(t, test.antibioticsFirst, bundle.OutOfOrder)
		})
	}
}

func TestFluidsFollowTheRecordedWeight(t *testing.T) {
	p := open(t, "hour-1", "lactate=5")
	assert.Equal(t, "fluids (30 mL/kg; no weight is recorded)", p.bundle.Elements.Named("fluids").Request())
	assert.EqualValues(t, 2096, p.charted("-100h weight=90; -48h weight=154@[lb_av]").review("1m").bundle.Elements.Named("fluids").VolumeML)
	assert.EqualValues(t, 2096, p.did("fluids=5m").charted("3h weight=72").review("3h").bundle.Elements.Named("fluids").VolumeML)
}

func TestACompleteBundleOpensAgainWhenThePatientNeedsMore(t *testing.T) {
	p := open(t, "hour-1", "lactate=1").did("blood_cultures=5m antibiotics=10m").review("10m")
	require.Equal(t, care.Compliant, p.bundle.Status)
	assert.True(t, p.bundle.Revisable(&hospital.SepsisBundles, at("24h")))
	assert.False(t, p.bundle.Revisable(&hospital.SepsisBundles, at("24h10m")))
	assert.Equal(t, care.Open, p.charted("2h systolic_bp=80").review("2h").bundle.Status)
	assert.Equal(t, care.Compliant, p.did("fluids=150m").review("4h").bundle.Status, "the time that it was really done counts")

	require.NoError(t, p.bundle.Record(p.chart, "fluids", care.StaffRecord{Status: care.NotDone, Reason: "wrong patient"}))
	assert.Equal(t, "fluids:overdue:3h", p.review("4h").conditional())
}

func TestRecordsThatCannotBeMeantAreRefused(t *testing.T) {
	p := open(t, "sep-1", "lactate=5").did("fluids=1h")
	done := func(offset string) care.StaffRecord { return care.StaffRecord{Status: care.Done, At: at(offset)} }
	for want, err := range map[string]error{
		"completed by its result":      p.bundle.Record(p.chart, "lactate", done("1m")),
		"reason: must not be blank":    p.bundle.Record(p.chart, "antibiotics", care.StaffRecord{Status: care.Contraindicated}),
		"earliest is 2024-03-03T08:00": p.bundle.Record(p.chart, "antibiotics", done("-25h")),
		"earliest is 2024-03-04T02:00": p.bundle.Record(p.chart, "fluids", done("-7h")),
		"earliest is 2024-03-04T09:00": p.bundle.Record(p.chart, "reassessment", done("59m")),
		"cannot finish before":         p.bundle.Record(p.chart, "fluids", care.StaffRecord{Status: care.Done, At: at("2h"), FinishedAt: at("1h")}),
		"not one of":                   p.bundle.Record(p.chart, "fluids", care.StaffRecord{Status: care.Overdue}),
		"has no element":               open(t, "hour-1", "").bundle.Record(p.chart, "reassessment", done("1m")),
	} {
		assert.ErrorContains(t, err, want)
	}
}

func TestEachMissedDeadlinePagesOnce(t *testing.T) {
	p := open(t, "hour-1", "lactate=3")
	assert.Equal(t, at("45m"), p.bundle.NextReview(&hospital.SepsisBundles))
	assert.Empty(t, p.review("44m").subject.Alerts)
	reminder := p.review("45m").subject.Current(clinical.RuleBundleDue, false)
	assert.Equal(t, "Sepsis bundle due soon: blood cultures, antibiotics", reminder.Explanation.Summary)
	assert.Zero(t, p.pages())
	assert.Equal(t, care.Overdue, p.bundle.AsOf(at("1h")).Elements.Named("antibiotics").Status)

	assert.Equal(t, 1, p.review("1h").review("59m59s").review("61m").pages(), "a clock that is behind changes nothing")
	assert.True(t, reminder.Ended())
	overdue := p.subject.Current(clinical.RuleBundleOverdue, false)
	p.did("blood_cultures=62m").review("62m")
	assert.Equal(t, "Sepsis bundle overdue: antibiotics", overdue.Explanation.Summary)
	next, _ := p.bundle.NextDue()
	assert.EqualValues(t, "antibiotics", next.Name)

	require.NoError(t, p.subject.Snooze(overdue, triage.MaxSnooze, "nurse", "on its way"))
	assert.Equal(t, 2, p.review("4h").pages(), "another deadline breaks through a snooze")
	p.subject.Resolve(overdue, "nurse", "known")
	assert.Equal(t, 2, p.review("5h").pages(), "a resolved alert stays so")
	assert.Zero(t, p.bundle.NextReview(&hospital.SepsisBundles))
}

func TestComfortCareAndDischargeStopPagesUntilTheyAreLifted(t *testing.T) {
	p := open(t, "hour-1", "lactate=3").review("1h")
	p.subject.Care = triage.OnComfortCare
	p.subject.ApplyCare()
	assert.Nil(t, p.review("4h").subject.OpenEpisode())
	p.subject.Care = triage.Monitored
	assert.Equal(t, 2, p.review("5h").pages())

	p.chart.Ended = "the patient was discharged"
	assert.Nil(t, p.review("6h").subject.OpenEpisode())
	assert.Equal(t, care.Discharged, p.bundle.Status)
	assert.Equal(t, "repeat_lactate:not_done:4h", p.conditional())
	p.chart.Ended = ""
	assert.Equal(t, 3, p.review("7h").pages())
	assert.Equal(t, care.Open, p.bundle.Status)
}

func TestOneIllnessGetsOneBundle(t *testing.T) {
	bundle := open(t, "hour-1", "").bundle
	answers := func(screened, now string) bool { return bundle.Answers(&hospital.SepsisBundles, at(screened), at(now)) }
	assert.True(t, answers("48h", "48h"), "it is still open")
	takenBack := bundle
	require.NoError(t, bundle.RuleOut("a physician", "pancreatitis", at("1h")))
	assert.True(t, answers("24h", "24h"))
	assert.False(t, answers("25h", "25h"))
	assert.True(t, answers("0s", "72h"), "the screen has been positive all along")
	assert.ErrorContains(t, bundle.RuleOut("a physician", "again", at("2h")), "already ended")

	require.NoError(t, takenBack.RuleOut("", "the screen was retracted", at("1h")))
	assert.False(t, takenBack.Answers(&hospital.SepsisBundles, at("2h"), at("2h")))
}

func TestAReadingThatIsNotAwaitedChangesNothing(t *testing.T) {
	skipped := 0
	for _, protocol := range []care.Protocol{"hour-1", "sep-1"} {
		for _, records := range []string{"", "fluids=2m..3m", "fluids=no"} {
			p := open(t, protocol, "").did(records).review("0s")
			for minute, pressure := range []int{80, 50, 50, 80, 50, 50, 50, 50, 80, 50, 50, 50, 50, 50} {
				chart := fmt.Sprintf("%dm monitor map=%d", minute, pressure)
				before, awaited := p.bundle, p.bundle.Awaits(charttest.Readings(t, chart)[0])
				if p.charted(chart).review("0s"); !awaited {
					assert.Equal(t, before, p.bundle, "%s, %s: %s", protocol, records, chart)
					skipped++
				}
			}
			assert.False(t, p.bundle.Elements.Named("fluids").DueAt.IsZero())
		}
	}
	assert.Greater(t, skipped, 40)
}
