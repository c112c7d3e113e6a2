package pager

import (
	"slices"
	"strings"

	"github.com/vigil-health/vigil/internal/clinical/triage"
	"github.com/vigil-health/vigil/internal/platform/postgres/models"
)

func worstFirst(a, b models.Alert) int { return b.Severity.Rank() - a.Severity.Rank() }

// askedFirst keeps the alerts' order within three groups: those of the page request
// that made the page, the others that are unanswered, and those already answered.
func askedFirst(alerts []models.Alert, request int) []models.Alert {
	var asked, waiting, answered []models.Alert
	for _, alert := range alerts {
		switch {
		case alert.Status != triage.Open:
			answered = append(answered, alert)
		case alert.PageRequest == request:
			asked = append(asked, alert)
		default:
			waiting = append(waiting, alert)
		}
	}
	return slices.Concat(asked, waiting, answered)
}

// alarmSummary gives the alerts that want an answer, and then the rest.
func alarmSummary(alerts []models.Alert) string {
	unanswered := summaries(slices.DeleteFunc(slices.Clone(alerts), func(alert models.Alert) bool { return alert.Status != triage.Open }))
	answered := slices.DeleteFunc(summaries(alerts), func(summary string) bool { return slices.Contains(unanswered, summary) })
	text := strings.Join(unanswered, "; ")
	if len(answered) == 0 {
		return text
	}
	if text != "" {
		text = strings.TrimSuffix(text, ".") + ". "
	}
	return text + "Already answered: " + strings.Join(answered, "; ")
}

func correctionSummary(retracted, remaining []models.Alert) string {
	text := "A reading behind an earlier page was amended or withdrawn, or the patient's age was corrected."
	if len(retracted) > 0 {
		text += " Retracted: " + strings.Join(summaries(retracted), "; ") + "."
	}
	if len(remaining) == 0 {
		return text + " No alert is paging now."
	}
	return text + " Still standing: " + strings.Join(summaries(remaining), "; ") + "."
}

// summaries are what the alerts say, each once.
func summaries(alerts []models.Alert) []string {
	var said []string
	for _, alert := range alerts {
		if !slices.Contains(said, alert.Explanation.Summary) {
			said = append(said, alert.Explanation.Summary)
		}
	}
	return said
}

func firstResponse(alerts []models.Alert) string {
	for _, alert := range alerts {
		if alert.Explanation.Response != "" {
			return alert.Explanation.Response
		}
	}
	return ""
}
