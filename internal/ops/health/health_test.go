package health_test

import (
	"context"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"

	"github.com/vigil-health/vigil/internal/ops/health"
)

func TestAProbeThatIgnoresItsDeadlineIsDown(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		checks := health.Checks{
			{Name: "deaf", Probe: func(_ context.Context, finding *health.Finding) error {
				time.Sleep(time.Hour)
				finding.Brokers = 1
				return nil
			}},
			{Name: "prompt", Essential: true, Probe: health.Ping(func(context.Context) error { return nil })},
		}
		started := time.Now()
		readiness := checks.Run(t.Context())
		assert.Equal(t, 2*time.Second, time.Since(started))
		time.Sleep(2 * time.Hour)
		assert.Equal(t, health.Readiness{
			Status: health.Degraded, Dependencies: map[string]health.Finding{"deaf": {Status: health.Down}, "prompt": {Status: health.Up}},
		}, readiness)
	})
}
