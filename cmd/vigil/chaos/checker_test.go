package chaos_test

import (
	"encoding/csv"
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/google/uuid"
	"github.com/stretchr/testify/require"

	"github.com/vigil-health/vigil/internal/clinical"
	"github.com/vigil-health/vigil/internal/clinical/rules"
	"github.com/vigil-health/vigil/internal/events"
	"github.com/vigil-health/vigil/internal/paging/pager"
	"github.com/vigil-health/vigil/internal/testkit/testenv"
	"github.com/vigil-health/vigil/internal/testkit/wardtest"
	"github.com/vigil-health/vigil/internal/web/api"
)

type promise string

const (
	readingsKept   promise = "no accepted reading is lost"
	scoresRight    promise = "every score equals the offline one"
	inOrder        promise = "each encounter's first publications are in order"
	alertsSingle   promise = "no alert is doubled"
	pagesSingle    promise = "no step pages under two ids"
	pagesDelivered promise = "no due page is missing"
	goodUnparked   promise = "no good record is parked"
)

// checker looks from outside: through the API, the topics, the webhook and `vigil score`.
type checker struct {
	ward   *wardtest.Ward
	told   *receipts
	broken map[promise]string
}

// check gives the first breach of each promise that is broken.
func check(ward *wardtest.Ward, told *receipts) map[promise]string {
	c := checker{ward, told, map[promise]string{}}
	c.readings()
	c.scores()
	c.publications()
	c.alerts()
	c.pages()
	c.cases()
	return c.broken
}

func (c checker) expect(kept promise, holds bool, format string, args ...any) {
	if !holds && c.broken[kept] == "" {
		c.broken[kept] = fmt.Sprintf(format, args...)
	}
}

func (c checker) readings() {
	for number, bed := range c.told.beds {
		stored, accepted := wardtest.All[api.Reading](c.ward, bed.Path+"/observations"), c.told.accepted[number]
		c.expect(readingsKept, len(stored) == len(accepted), "%s has %d readings, and %d were accepted", bed.Name, len(stored), len(accepted))
		for _, reading := range stored {
			sent := accepted[reading.ID]
			same := sent.Measure == string(reading.Measure) && string(sent.Value) == reading.ReportedValue && sent.EffectiveAt.Equal(reading.EffectiveAt)
			c.expect(readingsKept, same, "reading %s is not what was sent", reading.ID)
		}
	}
}

func (c checker) scores() {
	table := []string{"patient,time,measure,value,unit"}
	for number, accepted := range c.told.accepted {
		for _, sent := range accepted {
			table = append(table, fmt.Sprintf("bed%d,%s,%s,%s,%s", number, sent.EffectiveAt.Format(time.RFC3339), sent.Measure, sent.Value, sent.Unit))
		}
	}
	path := filepath.Join(c.ward.T.TempDir(), "accepted.csv")
	require.NoError(c.ward.T, os.WriteFile(path, []byte(strings.Join(table, "\n")), 0o600))
	rows, err := csv.NewReader(strings.NewReader(c.ward.Run("score", path))).ReadAll()
	require.NoError(c.ward.T, err)
	for number, bed := range c.told.beds {
		for _, name := range rules.ScoreNames {
			column := slices.Index(rows[0], string(name))
			var offline, live []string
			for _, row := range rows {
				if row[0] == fmt.Sprint("bed", number) && row[column] != "" {
					offline = append(offline, row[1]+" "+row[column])
				}
			}
			for _, score := range wardtest.All[clinical.Score](c.ward, bed.Path+"/scores/"+string(name)) {
				live = append(live, fmt.Sprint(score.At.Format(time.RFC3339), " ", *score.Total))
			}
			c.expect(scoresRight, slices.Equal(offline, live), "%s of %s has %d scores live and %d offline, or they differ", name, bed.Name, len(live), len(offline))
			// The load is of adults.
			applies := name.Table() == nil || name == clinical.NEWS2
			c.expect(scoresRight, (len(live) > 0) == applies, "%s has %d scores of %s", bed.Name, len(live), name)
		}
	}
}

func (c checker) publications() {
	seen := map[uuid.UUID]bool{}
	last := map[uuid.UUID]int64{}
	published := map[uuid.UUID]bool{}
	for _, message := range testenv.Published(c.ward.T, c.ward.Kafka, events.ObservationRecorded) {
		var set events.Set
		if json.Unmarshal(message.Value, &set) != nil || set.ID == uuid.Nil || seen[set.ID] {
			continue
		}
		c.expect(inOrder, set.Seq > last[set.EncounterID], "change %d of %s first comes after %d", set.Seq, set.EncounterID, last[set.EncounterID])
		seen[set.ID] = true
		last[set.EncounterID] = set.Seq
		for _, observation := range set.Observations {
			published[observation.ID] = true
		}
	}
	for _, accepted := range c.told.accepted {
		for id := range accepted {
			c.expect(readingsKept, published[id], "reading %s was never published", id)
		}
	}
}

// alerts relies on the run being too short for any alert to end.
func (c checker) alerts() {
	seen := map[string]bool{}
	for _, alert := range wardtest.All[events.Alert](c.ward, "/alerts") {
		kind := fmt.Sprint(alert.EncounterID, " ", alert.Rule)
		c.expect(alertsSingle, !seen[kind], "there are two alerts for %s", kind)
		seen[kind] = true
	}
}

func (c checker) pages() {
	received, ids := c.ward.Pages(), map[string]uuid.UUID{}
	note := func(id uuid.UUID, encounter *uuid.UUID, step int, recipient string) {
		call := fmt.Sprint(encounter, " step ", step, " to ", recipient)
		c.expect(pagesSingle, ids[call] == uuid.Nil || ids[call] == id, "%s has two ids", call)
		ids[call] = id
	}
	for _, page := range received {
		note(page.ID, page.EncounterID, page.Step, page.Recipient)
	}
	for _, page := range wardtest.All[api.Page](c.ward, "/pages") {
		note(page.ID, page.EncounterID, page.Step, page.Recipient)
	}
	for _, bed := range c.told.collapsed {
		for _, role := range ladder {
			arrived := slices.ContainsFunc(received, func(page pager.Page) bool {
				return page.EncounterID != nil && *page.EncounterID == bed.ID && page.Recipient == role
			})
			c.expect(pagesDelivered, arrived, "the %s was not paged about %s", role, bed.Name)
		}
	}
	due := len(ladder) * len(c.told.collapsed)
	c.expect(pagesSingle, len(received) <= due, "%d pages arrived, and %d were due", len(received), due)
}

func (c checker) cases() {
	good := c.ward.Count("SELECT count(*) FROM cases WHERE position('" + poisonMark + "' IN value) = 0")
	c.expect(goodUnparked, good == 0, "%d cases hold no poison", good)
	poisoned := c.ward.Count("SELECT count(DISTINCT (topic, record_partition, record_offset)) FROM cases")
	c.expect(goodUnparked, poisoned == c.told.poison, "%d records are parked, and %d were poison", poisoned, c.told.poison)
}
