package chaos_test

import (
	"encoding/json"
	"fmt"
	"net/http"
	"slices"
	"time"

	"github.com/google/uuid"
	"github.com/stretchr/testify/require"

	"github.com/vigil-health/vigil/internal/clinical"
	"github.com/vigil-health/vigil/internal/clinical/rules"
	"github.com/vigil-health/vigil/internal/events"
	"github.com/vigil-health/vigil/internal/paging/pager"
	"github.com/vigil-health/vigil/internal/platform/auth"
	"github.com/vigil-health/vigil/internal/policy"
	"github.com/vigil-health/vigil/internal/testkit/testenv"
	"github.com/vigil-health/vigil/internal/testkit/wardtest"
	"github.com/vigil-health/vigil/internal/web/api"
)

type promise string

const (
	readingsKept   promise = "each chart holds what was accepted, as amended"
	placesRight    promise = "each patient is where they were last moved to"
	scoresRight    promise = "every score equals the offline one, in every part"
	inOrder        promise = "each encounter's first publications are in order"
	alertsSingle   promise = "no alert is doubled"
	pagesSingle    promise = "no step pages under two ids, and nobody is paged for nothing"
	pagesDelivered promise = "no due page is missing"
	pagesPrompt    promise = "a first page takes at most 20 s, or 30 s after a fault of Postgres"
	answersHold    promise = "nobody is called after an answer, but for a new alert"
	summariesMade  promise = "each discharge has its summary"
	backstopIdle   promise = "the backstop pages nobody while nothing is broken"
	goodUnparked   promise = "no good record is parked"
)

// checker looks from outside: through the API, the topics and the webhook.
type checker struct {
	ward   *wardtest.Ward
	told   *receipts
	broken map[promise]string
	// unpublished are the readings that must be found on Kafka.
	unpublished map[uuid.UUID]bool
}

// check gives the first breach of each promise that is broken.
func check(ward *wardtest.Ward, told *receipts) map[promise]string {
	c := checker{ward, told, map[promise]string{}, map[uuid.UUID]bool{}}
	for _, patient := range told.charts {
		c.scores(patient, c.readings(patient))
		c.stay(patient)
	}
	c.publications()
	c.alerts()
	c.pages()
	for _, emergency := range told.emergencies {
		c.emergency(emergency)
	}
	c.cases()
	return c.broken
}

func (c checker) expect(kept promise, holds bool, format string, args ...any) {
	if !holds && c.broken[kept] == "" {
		c.broken[kept] = fmt.Sprintf(format, args...)
	}
}

// readings gives those that were sent. Only their ids and sources come from Vigil.
func (c checker) readings(patient *chart) (readings []*clinical.Reading) {
	stored := wardtest.All[api.Reading](c.ward, patient.Path+"/observations")
	c.expect(readingsKept, len(stored) == len(patient.readings), "%s has %d readings, and should have %d", patient.Name, len(stored), len(patient.readings))
	for _, found := range stored {
		sent, wasSent := patient.readings[readingKey{string(found.Measure), found.EffectiveAt.Unix()}]
		c.expect(readingsKept, wasSent, "reading %s of %s should not be there", found.ID, patient.Name)
		if !wasSent {
			continue
		}
		reading, err := clinical.Normalize(clinical.RawReading{Measure: sent.Measure, Value: string(sent.Value), Unit: sent.Unit, At: sent.EffectiveAt, Source: found.Source})
		require.NoError(c.ward.T, err)
		c.expect(readingsKept, reading.Value.String() == found.Value.String(), "reading %s is not what was sent", found.ID)
		reading.ID = found.ID
		readings = append(readings, &reading)
		if sent.sentAt.After(c.told.kafkaWipedAt) {
			c.unpublished[found.ID] = true
		}
	}
	return readings
}

func (c checker) scores(patient *chart, readings []*clinical.Reading) {
	born, err := time.Parse(time.DateOnly, patient.Patient.BirthDate)
	require.NoError(c.ward.T, err)
	settings := clinical.DatedSettings{From: patient.AdmittedAt, Settings: clinical.Settings{SpO2Scale: clinical.Scale1}}
	person := &clinical.Patient{BirthDate: &born, AdmittedAt: patient.AdmittedAt, Settings: []clinical.DatedSettings{settings}}
	hospital := policy.Default()
	hospital.SetVersion(1) // as the first start stores it
	for _, scorer := range rules.Scorers(&hospital.Rules) {
		offline := map[clinical.ScoreName][]string{}
		for _, assessment := range scorer.Replay(person, readings) {
			if assessment.Score != nil {
				offline[assessment.Score.Name] = append(offline[assessment.Score.Name], c.encode(*assessment.Score))
			}
		}
		for _, name := range scorer.Scores {
			live := wardtest.All[clinical.Score](c.ward, patient.Path+"/scores/"+string(name))
			c.expect(scoresRight, len(live) == len(offline[name]), "%s has %d scores of %s, and should have %d", patient.Name, len(live), name, len(offline[name]))
			c.expect(scoresRight, name != clinical.NEWS2 || len(live) > 0 || len(readings) == 0, "%s has no NEWS2", patient.Name)
			for i := range min(len(live), len(offline[name])) {
				got := c.encode(live[i])
				c.expect(scoresRight, got == offline[name][i], "%s has %s, and should have %s", patient.Name, got, offline[name][i])
			}
		}
	}
}

func (c checker) encode(score clinical.Score) string {
	text, err := json.Marshal(score)
	require.NoError(c.ward.T, err)
	return string(text)
}

func (c checker) stay(patient *chart) {
	stay := wardtest.Get[api.Encounter](c.ward, patient.Path)
	c.expect(placesRight, stay.Ward == patient.ward, "%s is on %s, and should be on %s", patient.Name, stay.Ward, patient.ward)
	c.expect(placesRight, (stay.Status == clinical.Active) != patient.isDischarged, "%s is %s", patient.Name, stay.Status)
	if patient.isDischarged {
		summary := c.ward.Send(auth.Physician, "GET /api/v1"+patient.Path+"/discharge-summary", "")
		c.expect(summariesMade, summary.Status == http.StatusOK, "%s: %s", patient.Name, summary.Body)
	}
}

func (c checker) publications() {
	seen := map[uuid.UUID]bool{}
	last := map[uuid.UUID]int64{}
	for _, message := range testenv.Published(c.ward.T, c.ward.Kafka, events.ObservationRecorded) {
		var set events.Set
		if json.Unmarshal(message.Value, &set) != nil || set.Seq == 0 || seen[set.ID] {
			continue
		}
		c.expect(inOrder, set.Seq > last[set.EncounterID], "change %d of %s first comes after %d", set.Seq, set.EncounterID, last[set.EncounterID])
		seen[set.ID] = true
		last[set.EncounterID] = set.Seq
		for _, observation := range set.Observations {
			delete(c.unpublished, observation.ID)
		}
	}
	c.expect(readingsKept, len(c.unpublished) == 0, "%d readings were never published", len(c.unpublished))
}

// alerts relies on the run being too short for an emergency to end.
func (c checker) alerts() {
	for _, emergency := range c.told.emergencies {
		seen := map[clinical.Rule]bool{}
		for _, alert := range wardtest.All[events.Alert](c.ward, "/alerts?encounter_id="+emergency.ID.String()) {
			c.expect(alertsSingle, !seen[alert.Rule], "%s has two alerts for %s", emergency.Name, alert.Rule)
			seen[alert.Rule] = true
		}
	}
}

// pages leaves out the operator's, which a fault is meant to cause.
func (c checker) pages() {
	ids := map[string]map[uuid.UUID]bool{}
	note := func(id uuid.UUID, encounter *uuid.UUID, step int, recipient string) {
		if recipient == "operator" {
			return
		}
		call := fmt.Sprint(encounter, " step ", step, " to ", recipient)
		about := slices.IndexFunc(c.told.emergencies, func(e *emergency) bool { return encounter != nil && e.ID == *encounter })
		c.expect(pagesSingle, about >= 0, "%s is about no emergency", call)
		if ids[call] == nil {
			ids[call] = map[uuid.UUID]bool{}
		}
		ids[call][id] = true
		if len(ids[call]) > 1 && about >= 0 {
			isForNews := len(ids[call]) == 2 && !c.unseenAlertAt(c.told.emergencies[about]).IsZero()
			c.expect(pagesSingle, isForNews, "%s has %d ids", call, len(ids[call]))
		}
	}
	for _, page := range c.ward.Pages() {
		note(page.ID, page.EncounterID, page.Step, page.Recipient)
	}
	for _, page := range wardtest.All[api.Page](c.ward, "/pages") {
		note(page.ID, page.EncounterID, page.Step, page.Recipient)
	}
}

// unseenAlertAt is when a second scorer raised a paging alert that the answered page need not have shown, or zero. That rightly calls again.
func (c checker) unseenAlertAt(e *emergency) time.Time {
	pages := pagesAbout(c.ward, e.chart)
	if e.answeredAt.IsZero() || len(pages) == 0 {
		return time.Time{}
	}
	for _, alert := range wardtest.All[events.Alert](c.ward, "/alerts?encounter_id="+e.ID.String()) {
		if alert.Pages && alert.CreatedAt.After(pages[0].CreatedAt) {
			return alert.CreatedAt
		}
	}
	return time.Time{}
}

func (c checker) emergency(e *emergency) {
	pages := pagesAbout(c.ward, e.chart)
	unseenAt := c.unseenAlertAt(e)
	due := ladder
	if !e.answeredAt.IsZero() {
		due = ladder[:1]
	}
	for _, role := range due {
		arrived := slices.ContainsFunc(pages, func(page pager.Page) bool { return page.Recipient == role })
		c.expect(pagesDelivered, arrived, "the %s was not paged about %s (%s)", role, e.Name, e.spell.name)
	}
	for _, page := range pages {
		c.expect(placesRight, page.Ward == e.ward, "a page about %s names %s", e.Name, page.Ward)
		isForNews := !unseenAt.IsZero() && page.CreatedAt.After(unseenAt)
		c.expect(answersHold, e.answeredAt.IsZero() || page.CreatedAt.Before(e.answeredAt) || isForNews, "the %s was called about %s", page.Recipient, e.Name)
	}

	limit := 20 * time.Second
	if e.spell.harmsPostgres {
		limit = 30 * time.Second
	}
	c.expect(pagesPrompt, e.delay(c.ward) <= limit, "%s took %s (%s)", e.Name, e.delay(c.ward), e.spell.name)

	if e.spell.isCalm {
		byBackstop := c.ward.Count(fmt.Sprintf(`SELECT count(*) FROM calls c JOIN episodes e ON e.id = c.episode_id
			WHERE e.encounter_id = '%s' AND c.number = 1 AND c.by_backstop`, e.ID))
		c.expect(backstopIdle, byBackstop == 0 && e.spell.backstopPages == 0, "it made %d calls about %s and sent %d pages (%s)", byBackstop, e.Name, e.spell.backstopPages, e.spell.name)
	}
}

func (c checker) cases() {
	good := c.ward.Count("SELECT count(*) FROM cases WHERE position('" + poisonMark + "' IN value) = 0")
	c.expect(goodUnparked, good == 0, "%d cases hold no poison", good)
	poisoned := c.ward.Count("SELECT count(DISTINCT (topic, record_partition, record_offset, record_time)) FROM cases")
	mayBeLost := !c.told.kafkaWipedAt.IsZero()
	c.expect(goodUnparked, poisoned == c.told.poison || mayBeLost && poisoned < c.told.poison, "%d records are parked, and %d were poison", poisoned, c.told.poison)
}
