package reporting_test

import (
	"context"
	"errors"
	"net/http"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/vigil-health/vigil/internal/reporting/facility"
)

func TestSchedulesEndAsTheNewestSettingsThoughOlderOnesAreAppliedLate(t *testing.T) {
	t.Parallel()
	s := newSite(t, answering(http.StatusOK))
	var applied string
	apply := func(_ context.Context, settings facility.Facility) error {
		applied = settings.TimeZone
		return nil
	}
	for zone, outcome := range map[string]error{"Asia/Kolkata": nil, "Europe/London": errors.New("only one schedule was applied")} {
		s.save(t.Context())
		// While Temporal keeps one worker waiting, the facility is changed, and another worker applies that.
		err := s.SyncSchedules(t.Context(), func(ctx context.Context, older facility.Facility) error {
			unblocked, cancel := context.WithTimeout(ctx, 30*time.Second)
			defer cancel()
			s.settings.TimeZone = zone
			s.save(unblocked)
			return errors.Join(s.SyncSchedules(unblocked, apply), apply(ctx, older), outcome)
		})
		require.ErrorIs(t, err, outcome)
		require.NotEqual(t, zone, applied)
		require.NoError(t, s.SyncSchedules(t.Context(), apply))
		assert.Equal(t, zone, applied)
	}
}
