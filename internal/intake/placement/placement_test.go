package placement

import (
	"testing"
	"time"

	"github.com/stretchr/testify/assert"

	"github.com/vigil-health/vigil/internal/clinical"
)

func noon(day int) time.Time { return time.Date(2026, time.March, day, 12, 0, 0, 0, time.UTC) }

var (
	imported = Stay{Visit: "V0", Status: clinical.Active, Backfill: true, AdmittedAt: noon(1), LastReadingAt: new(noon(3))}
	past     = Stay{Visit: "V1", Status: clinical.Discharged, AdmittedAt: noon(10), DischargedAt: new(noon(12))}
	current  = Stay{Visit: "V2", Status: clinical.Active, AdmittedAt: noon(20)}
)

func TestForResult(t *testing.T) {
	all := Stays{imported, past, current}
	for name, c := range map[string]struct {
		stays Stays
		visit string
		day   int
		want  int
	}{
		"during the current stay, under an old number": {all, "V1", 21, 2},
		"before it, by number":                         {all, "V1", 15, 1},
		"before it, by time":                           {all, "", 11, 1},
		"between stays":                                {all, "", 15, 2},
		"within a backfill":                            {all, "V0", 2, 0},
		"after a backfill's last reading":              {all[:1], "V0", 4, None},
		"after a discharge, with no number":            {all[:2], "", 15, None},
	} {
		assert.Equal(t, c.want, c.stays.ForResult(c.visit, noon(c.day)), name)
	}
}

func TestKeepsNamed(t *testing.T) {
	all := Stays{imported, past, current}
	assert.True(t, all.KeepsNamed(past, noon(21)))
	assert.True(t, all.KeepsNamed(imported, noon(2)))
	assert.True(t, all.KeepsNamed(imported, time.Time{}))
	assert.False(t, all.KeepsNamed(imported, noon(4)))
	assert.False(t, all.KeepsNamed(Stay{Status: clinical.Cancelled}, noon(2)))
}

func TestTakesHistory(t *testing.T) {
	assert.True(t, past.TakesHistory("V1", noon(25)))
	assert.False(t, past.TakesHistory("V9", noon(11)))
	assert.True(t, past.TakesHistory("", noon(11)))
	assert.False(t, current.TakesHistory("", noon(15)))
	assert.False(t, imported.TakesHistory("", noon(2)))
	assert.True(t, Stay{Visit: ImportVisit, Backfill: true, AdmittedAt: noon(9)}.TakesHistory("", noon(2)))
}
