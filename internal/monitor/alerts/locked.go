// Package alerts keeps alerts and episodes in Postgres. Whatever changes one
// first locks its subjects, lets triage decide, and saves the
// result together with its events.
package alerts

import (
	"context"
	"encoding/binary"
	"encoding/json"
	"fmt"
	"slices"
	"time"

	"github.com/google/uuid"

	"github.com/vigil-health/vigil/internal/clinical"
	"github.com/vigil-health/vigil/internal/clinical/triage"
	"github.com/vigil-health/vigil/internal/monitor/alerts/alertsdb"
	"github.com/vigil-health/vigil/internal/platform/policies"
	"github.com/vigil-health/vigil/internal/platform/postgres"
	"github.com/vigil-health/vigil/internal/platform/postgres/models"
	"github.com/vigil-health/vigil/internal/policy"
)

// LockedSubjects is the locked alert state of some subjects, within one transaction.
type LockedSubjects struct {
	tx       *postgres.Tx
	policy   *policy.Policy
	subjects map[uuid.UUID]*Subject
	// These hold the rows as they were read, so that only what changed is written.
	alerts   map[uuid.UUID]models.Alert
	episodes map[uuid.UUID]models.Episode
}

// Subject is one locked subject's alert state.
type Subject struct {
	triage.Subject
	ID uuid.UUID
	// EncounterID is nil for a subject that is no patient.
	EncounterID *uuid.UUID
	Ward        string
	// DischargedAt is nil unless the stay has been discharged.
	DischargedAt *time.Time
	// Cause carries the trace that the subject's events continue; nil means that of Save.
	Cause context.Context //nolint:containedctx // One batch serves many requests.
}

// Lock locks the subjects, in a fixed order, and loads their current alerts and
// any ended ones named in also. Lock the encounter first, if it is to be locked at all.
func Lock(ctx context.Context, tx *postgres.Tx, live *policies.Live, subjectIDs []uuid.UUID, also ...uuid.UUID) (*LockedSubjects, error) {
	locked := &LockedSubjects{tx: tx, policy: live.Current(), subjects: map[uuid.UUID]*Subject{}, alerts: map[uuid.UUID]models.Alert{}, episodes: map[uuid.UUID]models.Episode{}}
	if len(subjectIDs) == 0 {
		return locked, nil
	}
	for _, id := range subjectIDs {
		locked.subjects[id] = &Subject{ID: id, Subject: triage.Subject{Policy: &locked.policy.Alerts, Now: tx.Now, Audience: triage.ForWard}}
	}
	if err := LockOut(ctx, tx, subjectIDs); err != nil {
		return nil, err
	}
	if err := locked.load(ctx, subjectIDs, also); err != nil {
		return nil, fmt.Errorf("load alerts: %w", err)
	}
	return locked, nil
}

// LockOut keeps others from changing the subjects' alerts, and loads nothing.
func LockOut(ctx context.Context, tx *postgres.Tx, subjectIDs []uuid.UUID) error {
	keys := make([]int64, len(subjectIDs))
	for i, id := range subjectIDs {
		keys[i] = lockKey(id)
	}
	slices.Sort(keys)
	if err := alertsdb.New(tx).LockSubjects(ctx, keys); err != nil {
		return fmt.Errorf("lock alerts: %w", err)
	}
	return nil
}

func lockKey(subject uuid.UUID) int64 {
	return int64(binary.BigEndian.Uint64(subject[8:])) //nolint:gosec // Any 64 of its random bits will do.
}

func (l *LockedSubjects) load(ctx context.Context, subjectIDs, also []uuid.UUID) error {
	// Read after the lock, so that a discharge or comfort care just committed is seen.
	stays, err := alertsdb.New(l.tx).StaysForTriage(ctx, subjectIDs)
	if err != nil {
		return err
	}
	for _, stay := range stays {
		encounter := stay.Encounter
		subject := l.subjects[encounter.ID]
		if stay.RulesOff != nil {
			if err := json.Unmarshal(stay.RulesOff, &subject.RulesOff); err != nil {
				return fmt.Errorf("read the rules that are off for encounter %s: %w", encounter.ID, err)
			}
		}
		subject.EncounterID = &subject.ID
		subject.Ward = encounter.Ward
		subject.Policy = &l.policy.For(encounter.Ward).Alerts
		subject.DischargedAt = encounter.DischargedAt
		subject.Care = careOf(encounter)
		if subject.Care == triage.Discharged {
			subject.Audience = triage.ForStrayResult
		}
	}

	alerts, err := alertsdb.New(l.tx).CurrentAlerts(ctx, alertsdb.CurrentAlertsParams{SubjectIds: subjectIDs, AlsoIds: also})
	if err != nil {
		return err
	}
	var episodeIDs []uuid.UUID
	for _, row := range alerts {
		subject := l.subjects[row.SubjectID]
		l.alerts[row.ID] = row
		subject.Alerts = append(subject.Alerts, alertOf(row))
		if row.EpisodeID != nil {
			episodeIDs = append(episodeIDs, *row.EpisodeID)
		}
	}
	if len(episodeIDs) == 0 {
		return nil // an open episode always has a current alert
	}
	slices.SortFunc(episodeIDs, func(a, b uuid.UUID) int { return slices.Compare(a[:], b[:]) })
	return l.loadEpisodes(ctx, slices.Compact(episodeIDs))
}

func (l *LockedSubjects) loadEpisodes(ctx context.Context, episodeIDs []uuid.UUID) error {
	episodes, err := alertsdb.New(l.tx).EpisodesByID(ctx, episodeIDs)
	if err != nil {
		return err
	}
	requests, err := alertsdb.New(l.tx).RecentPageRequests(ctx, episodeIDs)
	if err != nil {
		return err
	}
	loaded := map[uuid.UUID]*triage.Episode{}
	for _, row := range episodes {
		subject := l.subjects[row.SubjectID]
		l.episodes[row.ID] = row
		loaded[row.ID] = episodeOf(row)
		subject.Episodes = append(subject.Episodes, loaded[row.ID])
	}
	for _, row := range requests {
		episode := loaded[row.EpisodeID]
		episode.PageRequests = append(episode.PageRequests, pageRequestOf(row))
	}
	return nil
}

func careOf(encounter models.Encounter) triage.Care {
	switch {
	case encounter.Status == clinical.Cancelled, encounter.Disposition == clinical.Died,
		encounter.Status == clinical.Discharged && encounter.ComfortCare:
		return triage.Closed
	case encounter.Status == clinical.Discharged:
		return triage.Discharged
	case encounter.ComfortCare:
		return triage.OnComfortCare
	default:
		return triage.Monitored
	}
}

// Subject returns one of the subjects that were locked.
func (l *LockedSubjects) Subject(id uuid.UUID) *Subject { return l.subjects[id] }

// LoadPages reads what the open episode's pages have said, which an answer needs.
func (s *Subject) LoadPages(ctx context.Context, tx *postgres.Tx) error {
	episode := s.OpenEpisode()
	if episode == nil {
		return nil
	}
	rows, err := alertsdb.New(tx).PagesSinceAnswered(ctx, alertsdb.PagesSinceAnsweredParams{EpisodeID: episode.ID, Answered: episode.Answered})
	if err != nil {
		return fmt.Errorf("read the pages of episode %s: %w", episode.ID, err)
	}
	for _, row := range rows {
		s.Pages = append(s.Pages, PageOf(row))
	}
	return nil
}

// Update locks one subject, lets change work on it, and saves it.
func Update(ctx context.Context, tx *postgres.Tx, live *policies.Live, subjectID uuid.UUID, change func(*Subject) error, also ...uuid.UUID) error {
	locked, err := Lock(ctx, tx, live, []uuid.UUID{subjectID}, also...)
	if err != nil {
		return err
	}
	if err := change(locked.Subject(subjectID)); err != nil {
		return err
	}
	return locked.Save(ctx)
}

var subjectNamespace = uuid.MustParse("6f1b0c52-7f0e-4a55-9c1d-5a1f3f0d9b10")

// SubjectFor is the stable id of something that is not an encounter, such as one ward's feed.
func SubjectFor(rule clinical.Rule, name string) uuid.UUID {
	return uuid.NewSHA1(subjectNamespace, []byte(string(rule)+"/"+name))
}
