package board

import (
	"cmp"
	"fmt"
	"html/template"
	"net/url"
	"strings"
	"time"

	"github.com/google/uuid"

	"github.com/vigil-health/vigil/internal/clinical"
	"github.com/vigil-health/vigil/internal/recovery"
)

var separators = strings.NewReplacer("cns", "central nervous system", "cpap", "CPAP", "bipap", "BiPAP", "_", " ")

func (b *Board) formats(zone *time.Location) template.FuncMap {
	local := func(at time.Time) time.Time { return at.In(zone) }
	return template.FuncMap{
		"clock": func(at time.Time) string { return local(at).Format("15:04") },
		"when": func(at time.Time) string {
			if local(at).Year() != local(time.Now()).Year() {
				return local(at).Format("2 Jan 2006 15:04")
			}
			return local(at).Format("2 Jan 15:04")
		},
		"onWardClock": onWardClock,
		"ownZone":     b.ownZone,
		"date":        func(day time.Time) string { return day.Format("2 Jan 2006") },
		"ago":         func(at time.Time) string { return describeSpan(time.Since(at)) },
		"until":       func(at time.Time) string { return describeSpan(time.Until(at)) },
		"past":        func(at time.Time) bool { return time.Now().After(at) },
		"words":       func(name string) string { return separators.Replace(strings.ReplaceAll(name, ".", " ")) },
		"minutes":     describeMinutes,
		"answerBody":  answerBody,
		"known":       func(id uuid.UUID) bool { return id != uuid.Nil },
		"catalogue":   currentMeasures,
		"field":       fieldOf,
		"redFrom":     redFrom,
		"label": func(name string) string {
			if definition := clinical.InUse().Definition(clinical.Measure(name)); definition != nil {
				return definition.Label
			}
			return capital(separators.Replace(name))
		},
		"bundleChoices": func() []bundleChoice { return bundleChoices(b.Policy) },
		"capital":       capital,
		"mappingJSON":   mappingJSON,
		"causeInWords":  causeInWords,
		"kindJSON":      kindJSON,
		"kindLink":      kindLink,
		"explain":       recovery.ExplainCause,
		"meant":         func(measure *string) string { return *cmp.Or(measure, new("")) },
		// link is the current query with one parameter changed. Any other change starts from the first page again.
		"link": func(query url.Values, name, value string) string {
			changed, _ := url.ParseQuery(query.Encode())
			changed.Del("cursor")
			changed.Set(name, value)
			return "?" + changed.Encode()
		},
	}
}

// onWardClock writes a time in the zone that it carries, with its date unless that is today.
func onWardClock(at time.Time) string {
	if at.Format(time.DateOnly) == time.Now().In(at.Location()).Format(time.DateOnly) {
		return at.Format("15:04")
	}
	return at.Format("2 Jan 15:04")
}

func capital(text string) string {
	first := min(len(text), 1)
	return strings.ToUpper(text[:first]) + text[first:]
}

func describeSpan(span time.Duration) string {
	switch minutes := int(span.Minutes()); {
	case minutes < 1:
		return "<1 min"
	case minutes < 100:
		return fmt.Sprintf("%d min", minutes)
	case minutes < 48*60:
		return fmt.Sprintf("%d h", (minutes+30)/60)
	default:
		return fmt.Sprintf("%d d", minutes/(24*60))
	}
}
