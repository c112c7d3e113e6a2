package oracle_test

import (
	"slices"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/vigil-health/vigil/internal/clinical"
	"github.com/vigil-health/vigil/internal/clinical/rules"
	"github.com/vigil-health/vigil/internal/clinical/triage"
	"github.com/vigil-health/vigil/internal/policy"
	"github.com/vigil-health/vigil/internal/testkit/charttest"
	"github.com/vigil-health/vigil/internal/testkit/oracle"
	"github.com/vigil-health/vigil/internal/testkit/oracle/oracletest"
)

var present = charttest.Start

func reportOf(value oracle.Value, at time.Time, monitor bool) clinical.RawReading {
	report := clinical.RawReading{Measure: value.Measure, Value: value.Value, Unit: value.Unit, At: at}
	if monitor {
		report.Source = clinical.Monitor
	}
	return report
}

// chart is what a story leaves in force.
type chart struct {
	patient  *clinical.Patient
	readings []*clinical.Reading
	// until is the end of the silence that follows.
	until time.Time
}

func chartOf(t *testing.T, story oracle.Story) chart {
	admitted := present.Add(-oracle.StayLength)
	c := chart{until: present, patient: &clinical.Patient{
		BirthDate: new(present.AddDate(0, -story.AgeMonths, -1)), AdmittedAt: admitted, Settings: []clinical.DatedSettings{{From: admitted}},
	}}
	add := func(report clinical.RawReading, backfill bool) {
		reading := charttest.Normalize(t, []clinical.RawReading{report})[0]
		reading.Backfill = backfill
		c.readings = append(c.readings, reading)
	}
	for _, step := range story.Steps {
		switch {
		case step.Set != nil:
			for _, value := range step.Set.Values {
				add(reportOf(value, present.Add(-step.Set.Ago), step.Set.Monitor), step.Set.IsBackfill)
			}
		case step.Order != nil:
			c.patient.Settings = append(c.patient.Settings, settingsAfter(c.patient.SettingsAt(present), *step.Order))
		default:
			at, value := present.Add(-step.Correction.Ago), step.Correction.Value
			c.readings = slices.DeleteFunc(c.readings, func(r *clinical.Reading) bool { return string(r.Measure) == value.Measure && r.At.Equal(at) })
			if value.Value != "" {
				add(reportOf(value, at, false), false)
			}
		}
	}
	return c
}

func settingsAfter(settings clinical.Settings, order oracle.Order) clinical.DatedSettings {
	settings.Pregnant = settings.Pregnant || order.Pregnant
	settings.OffWard = settings.OffWard || order.OffWard
	if order.GaveBirthAgo > 0 {
		settings.GaveBirthAt = present.Add(-order.GaveBirthAgo)
	}
	if order.Scale2 {
		settings.SpO2Scale = clinical.Scale2
	}
	if order.Infection {
		settings.Infection = clinical.InfectionSuspected
	}
	if order.LimitsOnINR {
		settings.Thresholds = oracletest.LimitsOnINR(present)
	}
	if order.ComfortCare {
		settings.TreatmentLimits = []clinical.TreatmentLimit{clinical.ComfortCare}
	}
	if order.ActiveCareNow {
		settings.TreatmentLimits = nil
	}
	return clinical.DatedSettings{From: present.Add(-order.Ago), Settings: settings}
}

// pages runs a chart through the scorers and triage.
func pages(hospital *policy.Policy, scorers []rules.Scorer, c chart) bool {
	var findings []clinical.Finding
	for _, scorer := range scorers {
		for _, assessment := range scorer.ReplayUntil(c.patient, c.readings, c.until) {
			findings = append(findings, assessment.Findings...)
		}
	}
	slices.SortStableFunc(findings, triage.InOrder)

	subject := &triage.Subject{Policy: &hospital.Alerts, Audience: triage.ForWard}
	moveTo := func(at time.Time) {
		subject.Now = at
		subject.Care = triage.Monitored
		if c.patient.SettingsAt(at).OnComfortCare() {
			subject.Care = triage.OnComfortCare
		}
		subject.ApplyCare()
	}
	for _, finding := range findings {
		moveTo(finding.At)
		isLive := slices.ContainsFunc(finding.Readings, func(r *clinical.Reading) bool { return !r.Backfill })
		subject.Apply(finding, triage.Origin{Seq: 1, Historical: !isLive})
	}
	moveTo(present)
	return len(subject.Episodes) > 0
}

func TestTheRulesPageForEveryPlainDangerAndNoWellPatient(t *testing.T) {
	t.Parallel()
	hospital := policy.Default()
	scorers := rules.Scorers(&hospital.Rules)
	const stories = 6000
	dangerous := 0
	for seed := range uint64(stories) {
		story := oracle.New(seed)
		assert.Equal(t, story.MustPage, pages(hospital, scorers, chartOf(t, story)), story.String())
		if story.MustPage {
			dangerous++
		}
	}
	assert.InDelta(t, stories/2, dangerous, stories/5, "both answers are well represented")
}

func TestTheOracleFindsFaultsThatArePlanted(t *testing.T) {
	t.Parallel()
	type fault struct {
		policy string
		// spoil stands for a mistake in the code.
		spoil func(*chart)
	}
	without := func(gone func(*clinical.Reading) bool) func(*chart) {
		return func(c *chart) { c.readings = slices.DeleteFunc(c.readings, gone) }
	}
	for name, planted := range map[string]fault{
		"only critical alerts page":      {policy: "alerts: {page_from: critical}"},
		"low glucose only warns":         {policy: "rules: {thresholds: {glucose: {critical_low: 50}}}"},
		"oxygen may rise without limit":  {policy: "rules: {trends: {oxygen_flow_rise: 80}}"},
		"a slipped probe counts at once": {policy: "rules: {sustain: 0s, sustain_extreme: 0s}"},
		"children are scored as adults":  {spoil: func(c *chart) { c.patient.BirthDate = nil }},
		"pregnancy is not recorded":      {spoil: forgetPregnancy},
		"a lone monitor value waits":     {spoil: func(c *chart) { c.until = time.Time{} }},
		"not measurable is passed over":  {spoil: without(func(r *clinical.Reading) bool { return r.Value.IsAbsent() })},
	} {
		hospital, err := policy.Parse(planted.policy)
		require.NoError(t, err)
		scorers := rules.Scorers(&hospital.Rules)
		isFound := false
		for seed := uint64(0); seed < 6000 && !isFound; seed++ {
			story := oracle.New(seed)
			c := chartOf(t, story)
			if planted.spoil != nil {
				planted.spoil(&c)
			}
			isFound = pages(hospital, scorers, c) != story.MustPage
		}
		assert.True(t, isFound, name)
	}
}

func forgetPregnancy(c *chart) {
	for i := range c.patient.Settings {
		c.patient.Settings[i].Pregnant = false
	}
}
