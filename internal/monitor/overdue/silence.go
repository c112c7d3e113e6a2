package overdue

import (
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/jackc/pgx/v5/pgtype"

	"github.com/vigil-health/vigil/internal/clinical"
	"github.com/vigil-health/vigil/internal/clinical/triage"
	"github.com/vigil-health/vigil/internal/monitor/alerts"
	"github.com/vigil-health/vigil/internal/monitor/overdue/overduedb"
)

// silence is a ward's feed seeming dead.
type silence struct {
	why string
	// partial means that only the monitors have stopped. Staff are still charting, so overdue patients page as usual.
	partial bool
	// told means that this silence has had its alert, which a person may since have resolved.
	told bool
}

// remindEvery bounds how long one answer about a ward can stand for all its unobserved patients.
const remindEvery = time.Hour

func (s *silence) remind(subject *alerts.Subject) {
	alert := subject.Current(clinical.RuleWardFeedSilent, false)
	if !s.partial && alert != nil && alert.Status == triage.Acknowledged && subject.Now.Sub(*alert.AcknowledgedAt) >= remindEvery {
		subject.RequestPageAgain(triage.BecauseNotReassessed)
	}
}

func (s Sweep) silentWards(ctx context.Context, overdue []overduedb.OverdueRoundsRow, now time.Time) (map[string]*silence, error) {
	feeds, err := overduedb.New(s.DB).WardFeeds(ctx)
	if err != nil {
		return nil, err
	}
	silent := map[string]*silence{}
	for _, feed := range feeds {
		if feed.Patients < int64(s.on(feed.Ward).Rounds.FeedPatients) {
			continue
		}
		found, err := s.silentMonitors(ctx, feed, now)
		if err != nil {
			return nil, err
		}
		if (found == nil || !found.partial) && slices.ContainsFunc(overdue, func(row overduedb.OverdueRoundsRow) bool {
			return row.Ward == feed.Ward && s.shouldPage(row, now) && feed.LastHeardAt.Before(*row.NoticedAt)
		}) {
			found = &silence{why: "No readings are arriving from the ward, and observations are overdue"}
		}
		if found != nil {
			silent[feed.Ward] = found
		}
	}
	return silent, nil
}

// silentMonitors is nil unless several of the ward's streams ended together.
func (s Sweep) silentMonitors(ctx context.Context, feed overduedb.WardFeedsRow, now time.Time) (found *silence, err error) {
	rounds, end := s.on(feed.Ward).Rounds, feed.LastMonitorAt
	noticed := end.Add(rounds.FeedSilence)
	if !end.After(clinical.Beginning) || now.Before(noticed) {
		return found, nil
	}
	streams, err := overduedb.New(s.DB).CountStreamsAtEnd(ctx, overduedb.CountStreamsAtEndParams{
		Ward: feed.Ward, HeardSince: end.Add(-rounds.FeedSilence), EarlierFrom: end.Add(-3 * rounds.FeedSilence), EarlierUntil: end,
		Apart: pgtype.Interval{Microseconds: rounds.FeedSilence.Microseconds() / 2, Valid: true},
	})
	if err != nil || streams < int64(rounds.FeedPatients) {
		return found, err
	}
	told, err := s.wasPagedSince(ctx, feed.Ward, noticed)
	return &silence{
		why: fmt.Sprintf("The monitors of %d patients all stopped reporting together", streams), partial: feed.LastHeardAt.After(noticed), told: told,
	}, err
}

// wasPagedSince reports whether the ward's feed has had an alert that stood at any time since then.
func (s Sweep) wasPagedSince(ctx context.Context, ward string, since time.Time) (bool, error) {
	query := overduedb.HadAlertSinceParams{SubjectID: alerts.SubjectFor(clinical.RuleWardFeedSilent, ward), Since: since}
	return overduedb.New(s.DB).HadAlertSince(ctx, query)
}
