package facility_test

import (
	"fmt"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/vigil-health/vigil/internal/reporting/facility"
)

func instant(t *testing.T, text string) time.Time {
	at, err := time.Parse(time.RFC3339, text)
	require.NoError(t, err)
	return at
}

func TestPeriodsFollowTheCalendarThroughClockChanges(t *testing.T) {
	measures := []string{"cdc-ase-2018"}
	for _, test := range []struct{ zone, at, want string }{
		{"America/New_York", "2026-03-08T05:00:00Z", "[Daily 03-08T05:00 23h0m0s Weekly 03-08T05:00 167h0m0s]"},
		{"America/New_York", "2026-11-01T05:00:00Z", "[Daily 11-01T04:00 25h0m0s Weekly 11-01T04:00 169h0m0s Monthly 11-01T04:00 721h0m0s]"},
		{"America/Havana", "2026-03-08T05:00:00Z", "[Daily 03-08T05:00 23h0m0s Weekly 03-08T05:00 167h0m0s]"}, // it has no midnight that day
		{"America/Havana", "2026-03-07T05:00:00Z", "[Daily 03-07T05:00 24h0m0s]"},
		{"Asia/Kolkata", "2027-01-31T18:30:00Z", "[Daily 01-31T18:30 24h0m0s Monthly 01-31T18:30 672h0m0s]"},
	} {
		f := facility.Facility{TimeZone: test.zone, Measures: facility.Schedule{Daily: measures, Weekly: measures, Monthly: measures}}
		var periods []string
		for _, p := range f.PeriodsStarting(instant(t, test.at)) {
			periods = append(periods, fmt.Sprint(p.Frequency, " ", p.Start.Format("01-02T15:04"), " ", p.End.Sub(p.Start)+time.Second))
		}
		assert.Equal(t, test.want, fmt.Sprint(periods), test)
	}
}

func TestAllowedHoursCanCrossMidnight(t *testing.T) {
	f := facility.Facility{TimeZone: "America/New_York", FHIR: facility.Server{Earliest: "22:00", Latest: "06:00"}}
	for at, want := range map[string]string{
		"2026-01-10T03:00:00Z": "2026-01-10T03:00:00Z", "2026-01-10T10:59:59Z": "2026-01-10T10:59:59Z",
		"2026-01-10T11:00:00Z": "2026-01-11T03:00:00Z", "2026-03-08T12:00:00Z": "2026-03-09T02:00:00Z",
	} {
		assert.Equal(t, want, f.NextOpening(instant(t, at)).Format(time.RFC3339))
	}
}
