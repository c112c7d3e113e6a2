package paging

import (
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/google/uuid"

	"github.com/vigil-health/vigil/internal/clinical/escalation"
	"github.com/vigil-health/vigil/internal/monitor/alerts"
	"github.com/vigil-health/vigil/internal/paging/pagingdb"
	"github.com/vigil-health/vigil/internal/platform/postgres"
)

// longestSettling bounds a correction's wait for a scorer that is behind.
const longestSettling = 30 * time.Second

// correct tells each person who was paged, on call or not. Each scorer retracts
// its own alerts, so it waits for them all, and one notice says what is left.
func (s Service) correct(ctx context.Context, tx *postgres.Tx, episodeID uuid.UUID, caller Caller) error {
	if err := pagingdb.New(tx).NoticeCorrections(ctx, pagingdb.NoticeCorrectionsParams{ID: episodeID, Now: tx.Now}); err != nil {
		return err
	}
	query := pagingdb.TakeSettledCorrectionsParams{ID: episodeID, NoticedBy: tx.Now, Overdue: tx.Now.Add(-longestSettling)}
	if caller == Backstop {
		query.NoticedBy = tx.Now.Add(-s.Policy.Current().Paging.BackstopAfter)
	}
	changes, err := pagingdb.New(tx).TakeSettledCorrections(ctx, query)
	if err != nil {
		return err
	}
	if len(changes) == 0 {
		return nil
	}
	if err := alerts.NoteCorrectionsTold(ctx, tx, episodeID, len(changes)); err != nil {
		return err
	}
	paged, err := pagingdb.New(tx).LastPageToEachRecipient(ctx, episodeID)
	if err != nil {
		return err
	}
	for _, page := range paged {
		if err := pagingdb.New(tx).InsertPage(ctx, pagingdb.InsertPageParams{
			ID: uuid.NewSHA1(page.ID, fmt.Appendf(nil, "correction/%d", slices.Max(changes))), EpisodeID: episodeID, EncounterID: page.EncounterID,
			Kind: escalation.Correction, Call: page.Call, PageRequest: page.PageRequest, Step: page.Step, Ward: page.Ward, Recipient: page.Recipient,
			PersonID: page.PersonID, Person: page.Person, Email: page.Email, Phone: page.Phone, Status: firstStatus(page.Status == escalation.Shadow),
			CreatedAt: tx.Now, BackstopAt: s.backstopAt(tx.Now, tx.Now, caller),
		}); err != nil {
			return err
		}
	}
	return nil
}
