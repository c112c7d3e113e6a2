package postgres_test

import (
	"context"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/vigil-health/vigil/internal/testkit/testenv"
)

func TestAServerThatIsSlowToConnectIsStillUsed(t *testing.T) {
	t.Parallel()
	database := open(t, testenv.EmptyDatabaseURL(t)+"&post_auth_delay=6", 1)
	require.NoError(t, inTime(t, func(ctx context.Context) error {
		for t.Context().Err() == nil {
			briefly, cancel := context.WithTimeout(ctx, 2*time.Second)
			err := database.Ping(briefly)
			cancel()
			if err == nil {
				return nil
			}
			time.Sleep(50 * time.Millisecond)
		}
		return t.Context().Err()
	}))
}
