package bench

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/twmb/franz-go/pkg/kadm"
)

func TestLagCountsWhatAGroupReadsAndHasNotCommitted(t *testing.T) {
	var reads kadm.TopicsSet
	reads.Add("readings", 0, 1, 2, 3)
	ends := kadm.ListedOffsets{
		"readings": {0: {Offset: 10}, 1: {Offset: 200}, 2: {Offset: 3000}, 3: {Offset: 5}},
		"alerts":   {0: {Offset: 40_000}},
	}
	at := func(offset int64) kadm.OffsetResponse { return kadm.OffsetResponse{Offset: kadm.Offset{At: offset}} }
	// Partitions 1 and 2 have no commit. Partition 3 has moved on since its end was read.
	commits := kadm.OffsetResponses{"readings": {0: at(6), 1: at(-1), 3: at(9)}}
	assert.EqualValues(t, 4+200+3000, lag(reads, commits, ends))
}
