package lake

import (
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/vigil-health/vigil/internal/clinical/triage"
)

func TestOnlyVersionsThatWerePublishedAreRebuilt(t *testing.T) {
	kinds := []triage.ChangeKind{triage.WasRaised, triage.WasAcknowledged, triage.Worsened, triage.WasResolved}
	for name, c := range map[string]struct{ stored, want []int64 }{
		"a history that was kept":   {stored: []int64{1, 2, 3, 4}, want: []int64{1, 2, 3, 4}},
		"one pieced together":       {stored: []int64{1, 1, 2, 2}, want: []int64{1, 0, 0, 4}},
		"one that went on, as kept": {stored: []int64{1, 1, 3, 4}, want: []int64{1, 0, 3, 4}},
	} {
		var history []pastChange
		for i, kind := range kinds {
			history = append(history, pastChange{Kind: kind, Version: c.stored[i], LastVersion: 4})
		}
		assert.Equal(t, c.want, knownVersions(history), name)
	}
}
