package search

import (
	"context"
	"fmt"

	"github.com/google/uuid"

	"github.com/vigil-health/vigil/internal/platform/access"
	"github.com/vigil-health/vigil/internal/projection/search/searchdb"
)

// mostStaysSearched keeps a limited search well within the server's 65,536 terms.
const mostStaysSearched = 20_000

// staysInReach asks Postgres, since a document has the ward of its own time and a limit goes by the present one.
func (f Finder) staysInReach(ctx context.Context) ([]uuid.UUID, error) {
	reach := access.ReachOf(ctx)
	if reach == nil {
		return nil, nil
	}
	onWards, err := searchdb.New(f.DB).StaysOnWards(ctx, searchdb.StaysOnWardsParams{Wards: reach.Wards(), RowLimit: mostStaysSearched})
	if err != nil {
		return nil, fmt.Errorf("read the stays that may be searched: %w", err)
	}
	stays := append([]uuid.UUID{}, onWards...)
	return append(stays, reach.Also()...), nil
}
