package erasure

import (
	"context"
	"encoding/json"
	"errors"
	"slices"
	"time"

	"github.com/google/uuid"

	"github.com/vigil-health/vigil/cmd/vigil/internal/retention/retentiondb"
	"github.com/vigil-health/vigil/internal/discharge"
	"github.com/vigil-health/vigil/internal/projection/search"
)

// EraseFromSearch covers indices that are being rebuilt too.
func (a *Activities) EraseFromSearch(ctx context.Context, id uuid.UUID) error {
	return a.step(ctx, id, func(e erasure) error {
		switch {
		case a.Search != nil:
			return a.Search.Delete(ctx, a.DB, search.Removed{Stays: e.ids.of(ofStay), Others: e.ids.of(ofNotice, ofPatient)})
		case e.HasSearch:
			return errors.New("this needs a worker that has --search")
		default:
			return nil
		}
	})
}

// inBuckets is step, for work that there is none of without an object store.
func (a *Activities) inBuckets(ctx context.Context, id uuid.UUID, work func(erasure) error) error {
	return a.step(ctx, id, func(e erasure) error {
		switch {
		case a.Buckets != nil:
			return work(e)
		case e.HasBuckets:
			return errors.New("this needs a worker that has --s3")
		default:
			return nil
		}
	})
}

// EraseSummaries deletes every version, in every format.
func (a *Activities) EraseSummaries(ctx context.Context, id uuid.UUID) error {
	return a.inBuckets(ctx, id, func(e erasure) error {
		for _, stay := range e.ids.of(ofStay) {
			if err := discharge.DeleteFiles(ctx, a.Buckets.Summaries, stay); err != nil {
				return err
			}
		}
		return nil
	})
}

// EraseFromReports notes whom it has found first, since it deletes what they were found by.
func (a *Activities) EraseFromReports(ctx context.Context, id uuid.UUID) error {
	return a.inBuckets(ctx, id, func(e erasure) error {
		found, err := a.Buckets.Reports.Find(ctx, e.who.Records)
		if err != nil {
			return err
		}
		for _, patient := range found {
			if !slices.Contains(e.who.Reported, patient) {
				e.who.Reported = append(e.who.Reported, patient)
			}
		}
		encoded, err := json.Marshal(e.who)
		if err != nil {
			return err
		}
		if err := retentiondb.New(a.DB).SaveIdentity(ctx, retentiondb.SaveIdentityParams{ID: id, Identity: encoded}); err != nil {
			return err
		}
		for _, patient := range e.who.Reported {
			if err := a.Buckets.Reports.Erase(ctx, patient); err != nil {
				return err
			}
		}
		return nil
	})
}

// EraseFromStagedFiles comes before EraseFromTables.
func (a *Activities) EraseFromStagedFiles(ctx context.Context, id uuid.UUID) error {
	return a.inBuckets(ctx, id, func(erasure) error { return a.Buckets.Lake.EraseStaged(ctx) })
}

// EraseFromTables takes the month that starts at a time.
func (a *Activities) EraseFromTables(ctx context.Context, id uuid.UUID, month time.Time) error {
	return a.inBuckets(ctx, id, func(e erasure) error {
		for day := month; day.Month() == month.Month(); day = day.AddDate(0, 0, 1) {
			if day.AddDate(0, 0, 1).Before(e.KnownSince) {
				continue
			}
			if _, err := a.Buckets.Lake.EraseDay(ctx, day); err != nil {
				return err
			}
		}
		return nil
	})
}
