package bench

import (
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
)

func TestARateIsSustainedOnlyIfNothingPilesUp(t *testing.T) {
	with := func(group string, lags ...int64) *stage {
		s := &stage{sets: 10_000}
		for _, lag := range lags {
			s.backlogs = append(s.backlogs, Backlog{group: lag})
		}
		return s
	}
	assert.Empty(t, with("es-indexer", 10, 900, 20, 800, 700, 30).shortfall(), "it rises and falls")
	assert.Equal(t, "the lag of es-indexer grew by 400 records", with("es-indexer", 0, 100, 200, 300, 400, 500).shortfall())
	assert.Empty(t, with("data-lake-writer", 0, 100, 200, 300, 400, 500).shortfall(), "it is filling a file")
	slow := with("es-indexer", 0, 0, 0)
	slow.late.Store(201)
	assert.Contains(t, slow.shortfall(), "201 of 10000 requests")
}

func TestPercentilesAreByNearestRank(t *testing.T) {
	var s stage
	for n := range 200 {
		s.pages = append(s.pages, time.Duration(n+1)*time.Millisecond)
	}
	assert.Equal(t, []float64{100, 198}, []float64{s.pageMillis(50), s.pageMillis(99)})
}
