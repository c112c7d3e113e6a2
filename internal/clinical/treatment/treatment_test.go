package treatment_test

import (
	"testing"
	"time"

	"github.com/stretchr/testify/assert"

	"github.com/vigil-health/vigil/internal/clinical/treatment"
)

func TestABagCountsOnceHoweverManySystemsReportIt(t *testing.T) {
	start := time.Date(2026, time.March, 4, 10, 0, 0, 0, time.UTC)
	bag := func(sender string, after time.Duration) treatment.Given {
		litre := treatment.Treatment{Kind: treatment.Crystalloid, At: start.Add(after), Volume: treatment.Volume{Amount: 1000}}
		return treatment.Given{Treatment: litre, Origin: treatment.Origin{Sender: sender}}
	}
	assert.Len(t, treatment.History{bag("ward", 0), bag("pump", 20*time.Second)}.Boluses(70), 1)
	assert.Len(t, treatment.History{bag("ward", 0), bag("ward", 0)}.Boluses(70), 2, "one in each arm")
	assert.Len(t, treatment.History{bag("ward", 0), bag("pump", 20*time.Minute)}.Boluses(70), 2)
}
