package inbox_test

import (
	"fmt"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestTheOperatorHearsOfOldHoldsOnceAndAgainAsTheyGrow(t *testing.T) {
	h := admitted(t)
	hold := func(count int) {
		for range count {
			h.result(fmt.Sprint("L", h.sent), obx("CL^Chloride^L", "100", "mmol/L", "", "F"))
		}
	}
	callsAfter := func(hours time.Duration) int {
		require.NoError(t, h.inbox.WatchHolds(t.Context(), time.Now().Add(hours*time.Hour), time.Hour))
		return len(h.calls())
	}
	hold(2)
	assert.Equal(t, 0, callsAfter(0))
	assert.Equal(t, 1, callsAfter(2))
	hold(1)
	assert.Equal(t, 1, callsAfter(4))
	hold(1)
	assert.Equal(t, 2, callsAfter(5), "the number has doubled")
	assert.Equal(t, 2, callsAfter(40))
	hold(1)
	assert.Equal(t, 3, callsAfter(41), "it has grown, and a day has passed")
	h.mapCode("CL", "")
	assert.Equal(t, 3, callsAfter(42))
	assert.Empty(t, h.paging())
	assert.Equal(t, "operator", h.calls()[0])
}
