package health

import (
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
)

func TestARecordIsDatedByTheFirstLookThatSawIt(t *testing.T) {
	seen := growth{}.reach(10, time.Unix(1, 0)).reach(10, time.Unix(2, 0)).reach(25, time.Unix(3, 0))
	assert.Equal(t, time.Unix(1, 0), seen.after(9)[0].seen)
	assert.Equal(t, time.Unix(3, 0), seen.after(10)[0].seen)
	assert.Empty(t, seen.after(25))
	assert.Equal(t, growth{{4, time.Unix(4, 0)}}, seen.reach(4, time.Unix(4, 0)), "a topic that was made again starts afresh")
}
