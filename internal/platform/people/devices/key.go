package devices

import (
	"context"
	"fmt"

	webpush "github.com/SherClockHolmes/webpush-go"

	"github.com/vigil-health/vigil/internal/platform/people/peopledb"
	"github.com/vigil-health/vigil/internal/platform/postgres"
)

// Key is the pair by which push services know this Vigil (RFC 8292), in base64url.
type Key = peopledb.PushKeyRow

// ReadKey makes the key if there is none. Of two processes that do so at once, both get the first one's.
func ReadKey(ctx context.Context, db postgres.Querier) (Key, error) {
	queries := peopledb.New(db)
	key, err := queries.PushKey(ctx)
	if !postgres.IsNoRows(err) {
		return key, err
	}
	private, public, err := webpush.GenerateVAPIDKeys()
	if err != nil {
		return key, fmt.Errorf("make the push key: %w", err)
	}
	if err := queries.InsertPushKey(ctx, peopledb.InsertPushKeyParams{PrivateKey: private, PublicKey: public}); err != nil {
		return key, fmt.Errorf("store the push key: %w", err)
	}
	return queries.PushKey(ctx)
}
