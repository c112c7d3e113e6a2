package triage

import (
	"slices"
	"time"

	"github.com/vigil-health/vigil/internal/clinical"
)

// roundSpan is how far apart in time the vital signs of one round may be.
const roundSpan = 3 * time.Minute

// runningRequest finds the page request that news from the change numbered seq can join: one made by the same
// message, by readings of the same clinical time, or by the same round of vital signs. Once any of its alerts
// is answered it can take no more: whoever answered was not shown them.
func (s *Subject) runningRequest(news clinical.Explanation, at time.Time, seq int64) *PageRequest {
	episode := s.OpenEpisode()
	if episode == nil || seq == 0 {
		return nil
	}
	for _, request := range slices.Backward(episode.PageRequests) {
		if request.Number <= episode.Answered || request.SetSeq == 0 {
			continue
		}
		alerts := s.alertsOf(request)
		isUnanswered := hasStatus(alerts, Open) && !hasStatus(alerts, Acknowledged)
		isSameSet := request.SetSeq == seq || request.SetAt.Equal(at)
		if isUnanswered && (isSameSet || isSameRound(request, alerts, news, at)) {
			return &request
		}
	}
	return nil
}

// isSameRound reports whether news only adds vital signs to those behind a page request.
// A vital sign that is taken again starts another round.
func isSameRound(request PageRequest, alerts []*Alert, news clinical.Explanation, at time.Time) bool {
	if at.Sub(request.SetAt).Abs() > roundSpan {
		return false
	}
	if !isOfVitalSigns(news) || !slices.ContainsFunc(alerts, (*Alert).restsOnVitalSigns) {
		return false
	}
	for _, alert := range alerts {
		for _, reading := range alert.Explanation.Readings {
			if !reading.EffectiveAt.Before(request.SetAt) && retakes(news, reading) {
				return false
			}
		}
	}
	return true
}

func retakes(news clinical.Explanation, earlier clinical.Evidence) bool {
	return slices.ContainsFunc(news.Readings, func(reading clinical.Evidence) bool {
		return reading.Measure == earlier.Measure && reading.EffectiveAt.After(earlier.EffectiveAt)
	})
}

// isNewerThanItsRequest reports whether an alert joined its page request on readings taken afterwards.
// Only a page that lists it has shown it.
func (s *Subject) isNewerThanItsRequest(alert *Alert) bool {
	if !alert.Pages || !alert.JoinedLater {
		return false
	}
	return slices.ContainsFunc(s.OpenEpisode().PageRequests, func(request PageRequest) bool {
		return request.Number == alert.PageRequest && alert.Explanation.At.After(request.SetAt)
	})
}

// pageAboutWhatJoined follows a retraction. If all that a page request was made for is gone,
// its pages were false alarms, and those who got them have not been called about what joined it later.
func (s *Subject) pageAboutWhatJoined(request int) {
	left := s.alertsOf(PageRequest{Number: request})
	stillStands := slices.ContainsFunc(left, func(alert *Alert) bool { return !alert.JoinedLater || alert.Status != Open })
	if len(left) == 0 || stillStands {
		return
	}
	slices.SortStableFunc(left, worstFirst)
	number := s.requestPage(left[0], BecauseNew, s.Now, 0)
	for _, alert := range left {
		s.join(alert, number)
		s.record(WasPagedAgain, alert)
	}
}

func (s *Subject) alertsOf(request PageRequest) []*Alert {
	var alerts []*Alert
	for _, alert := range s.Alerts {
		if alert.Pages && alert.PageRequest == request.Number {
			alerts = append(alerts, alert)
		}
	}
	return alerts
}

func hasStatus(alerts []*Alert, status Status) bool {
	return slices.ContainsFunc(alerts, func(alert *Alert) bool { return alert.Status == status })
}

var vitalSigns = []clinical.Measure{
	clinical.RespiratoryRate, clinical.RespiratoryDistress, clinical.SpO2, clinical.OnOxygen, clinical.OxygenFlow,
	clinical.OxygenDevice, clinical.FiO2, clinical.SystolicBP, clinical.DiastolicBP, clinical.MAP, clinical.HeartRate,
	clinical.CapillaryRefill, clinical.ACVPU, clinical.Temperature,
}

func (a *Alert) restsOnVitalSigns() bool { return isOfVitalSigns(a.Explanation) }

func isOfVitalSigns(explanation clinical.Explanation) bool {
	for _, reading := range explanation.Readings {
		if !slices.Contains(vitalSigns, reading.Measure) {
			return false
		}
	}
	return len(explanation.Readings) > 0
}
