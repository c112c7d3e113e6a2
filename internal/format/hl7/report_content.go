package hl7

import (
	"slices"
	"strconv"
	"strings"

	"github.com/vigil-health/vigil/internal/clinical"
	"github.com/vigil-health/vigil/internal/events"
	"github.com/vigil-health/vigil/internal/format/terminology"
)

const pointsUnit = "{score}^score^UCUM"

// ScoreContent takes an early warning score. Every version has the same rows, so that a correction leaves none standing.
// One that has been removed has only a name and a time.
func ScoreContent(score *clinical.Score) Content {
	name := string(score.Name)
	label := score.Name.Label()
	content := Content{code: ownCode(name, label), at: score.At, note: strings.TrimSpace(score.Note + " " + score.Response)}
	if score.Name == clinical.NEWS2 {
		content.code = withSNOMED(terminology.NEWS2Total, name, label)
	}
	total := pointsRow(content.code, score.Total)
	risk := reportRow{kind: "ST", code: ownCode(name+".risk", label+" risk")}
	if score.Total != nil {
		total.flag = abnormalFlag(score.Severity)
		risk.value = components(score.Risk.Words())
	}
	if score.Total != nil && !score.Complete {
		total.kind = "SN"
		total.value = ">=^" + total.value
		if total.flag == "" {
			total.flag = "A"
		}
		risk.value = components(incompleteRisk(score))
		content.note = strings.TrimSpace(incompleteRisk(score) + ". " + score.Note)
	}
	content.rows = []reportRow{total, risk}
	for _, measure := range partsOf(score) {
		content.rows = append(content.rows, partRow(score, measure))
	}
	return content
}

// partsOf are those of the score's table, and any more that it had under the policy of its time.
func partsOf(score *clinical.Score) (measures []clinical.Measure) {
	table := score.Name.Table()
	if table != nil {
		for _, parameter := range table.Parameters {
			if len(parameter.Rows) > 0 {
				measures = append(measures, parameter.Measure)
			}
		}
	}
	if table != nil && !table.Own {
		return measures
	}
	for _, part := range score.Parts {
		if measure := clinical.Measure(part.Name); !slices.Contains(measures, measure) {
			measures = append(measures, measure)
		}
	}
	return measures
}

// incompleteRisk names a level only if it calls for someone, since "low risk" would reassure.
func incompleteRisk(score *clinical.Score) string {
	missing := make([]string, len(score.Missing))
	for i, name := range score.Missing {
		missing[i] = strings.ReplaceAll(string(name), "_", " ")
	}
	words := "Incomplete, so the risk is unknown"
	if score.Severity != clinical.Normal {
		words = "Incomplete, and at least " + score.Risk.Words()
	}
	return words + "; missing: " + strings.Join(missing, ", ")
}

func partRow(score *clinical.Score, measure clinical.Measure) reportRow {
	name := clinical.PartName(measure)
	own := terminology.PartCode(score.Name, name)
	label := score.Name.Label() + " points for " + measure.Definition().Label
	code := ownCode(own, label)
	if standard, found := terminology.NEWS2Part(name, score.SpO2Scale); found && score.Name == clinical.NEWS2 {
		code = withSNOMED(standard, own, label)
	}
	at := slices.IndexFunc(score.Parts, func(part clinical.Part) bool { return part.Name == name && part.Points != nil })
	if at < 0 {
		return pointsRow(code, nil)
	}
	return pointsRow(code, score.Parts[at].Points)
}

func pointsRow(code string, points *int) reportRow {
	if points == nil {
		return reportRow{kind: "NM", code: code}
	}
	return reportRow{kind: "NM", code: code, value: strconv.Itoa(*points), unit: pointsUnit}
}

// AlertContent takes an alert as it stood at one version.
func AlertContent(alert *events.Alert) Content {
	summary := reportRow{kind: "TX", code: ownCode("alert."+string(alert.Rule), "Alert"), value: components(alert.Explanation.Summary)}
	note := alert.EndReason
	if alert.EndedAt == nil {
		summary.flag = abnormalFlag(alert.Severity)
		note = alert.Explanation.Response
	}
	return Content{code: ownCode("alert", "Vigil alert"), at: alert.OnsetAt, note: note, rows: []reportRow{
		summary,
		{kind: "ST", code: ownCode("alert-severity", "Alert severity"), value: string(alert.Severity)},
		{kind: "ST", code: ownCode("alert-status", "Alert status"), value: string(alert.Status)},
	}}
}

// abnormalFlag never says normal.
func abnormalFlag(severity clinical.Severity) string {
	switch severity {
	case clinical.Normal:
		return ""
	case clinical.Critical:
		return "AA"
	default:
		return "A"
	}
}
