package outbound_test

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/vigil-health/vigil/internal/testkit/recordtest"
	"github.com/vigil-health/vigil/internal/testkit/scoringtest"
)

const ownScore = `
scores:
  comfort:
    parts: {pain: [[0, 0], [7, 3]], heart_rate: [[0, 0], [111, 1]]}
    levels: [{from: 0, name: low}]
`

// byScore is what the record system has had under each score's name.
func (h hospital) byScore(stay scoringtest.Stay) map[string][]string {
	h.settle()
	said := map[string][]string{}
	for _, m := range h.scores(stay, 0) {
		name := strings.Split(m.Field("OBR", 4), "^")[1]
		said[name] = append(said[name], recordtest.Said([]recordtest.Message{m})...)
	}
	return said
}

func TestAScoreThatALaterPolicyAddsIsSentBesideThePrimaryOne(t *testing.T) {
	h := openAlone(t)
	h.start()
	h.Apply(ownScore)
	stay := h.Admit("4B")

	stay.Record(well + " pain=2")
	h.settle()
	pain := stay.Store("10m pain=8")
	stay.Score()
	h.settle()
	stay.Withdraw(pain[0].Reading.ID)
	stay.Score()

	assert.Equal(t, map[string][]string{"NEWS2": {"F 0"}, "COMFORT": {"F 0", "F 3", "W"}}, h.byScore(stay))
}

func TestAWardsOwnPrimaryScoreTakesThePlaceOfTheOneThatWasSent(t *testing.T) {
	h := openAlone(t)
	h.start()
	stay := h.Admit("4B")
	set := stay.Store(well + " pain=8")
	stay.Score()
	h.settle()

	h.Apply(ownScore + "wards: {4B: {primary: comfort}}")
	stay.Amend(set[0].Reading.ID, "18")
	stay.Score()

	assert.Equal(t, map[string][]string{"NEWS2": {"F 0", "W"}, "COMFORT": {"F 3"}}, h.byScore(stay))
}
