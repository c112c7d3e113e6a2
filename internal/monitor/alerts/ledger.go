// Package alerts keeps alerts and episodes in Postgres. Whatever changes one
// opens a Ledger, which locks its subjects, lets triage decide, and saves the
// result together with its events.
package alerts

import (
	"context"
	"encoding/binary"
	"fmt"
	"slices"

	"github.com/google/uuid"

	"github.com/vigil-health/vigil/internal/clinical"
	"github.com/vigil-health/vigil/internal/clinical/triage"
	"github.com/vigil-health/vigil/internal/monitor/alerts/alertsdb"
	"github.com/vigil-health/vigil/internal/platform/postgres"
	"github.com/vigil-health/vigil/internal/platform/postgres/models"
)

// LockedSubjects is the locked alert state of some subjects, within one transaction.
type LockedSubjects struct {
	tx       *postgres.Tx
	accounts map[uuid.UUID]*Subject
	// These hold the rows as they were read, so that only what changed is written.
	alerts   map[uuid.UUID]models.Alert
	episodes map[uuid.UUID]models.Episode
}

// Subject is one subject's part of a ledger.
type Subject struct {
	triage.Subject
	ID uuid.UUID
	// EncounterID is nil for a subject that is no patient.
	EncounterID *uuid.UUID
	Ward        string
	// Cause carries the trace that the account's events continue; nil means that of Save.
	Cause context.Context //nolint:containedctx // One batch serves many requests.
}

// Lock locks the subjects, in a fixed order, and loads their current alerts and
// any ended ones named in also. Lock the encounter first, if it is to be locked at all.
func Lock(ctx context.Context, tx *postgres.Tx, policy *triage.Policy, subjects []uuid.UUID, also ...uuid.UUID) (*LockedSubjects, error) {
	ledger := &LockedSubjects{tx: tx, accounts: map[uuid.UUID]*Subject{}, alerts: map[uuid.UUID]models.Alert{}, episodes: map[uuid.UUID]models.Episode{}}
	if len(subjects) == 0 {
		return ledger, nil
	}
	keys := make([]int64, len(subjects))
	for i, id := range subjects {
		keys[i] = int64(binary.BigEndian.Uint64(id[8:])) //nolint:gosec // Any 64 of its random bits will do.
		ledger.accounts[id] = &Subject{ID: id, Subject: triage.Subject{Policy: policy, Now: tx.Now, Audience: triage.ForWard}}
	}
	slices.Sort(keys)
	if err := alertsdb.New(tx).LockSubjects(ctx, keys); err != nil {
		return nil, fmt.Errorf("lock alerts: %w", err)
	}
	if err := ledger.load(ctx, subjects, also); err != nil {
		return nil, fmt.Errorf("load alerts: %w", err)
	}
	return ledger, nil
}

func (l *LockedSubjects) load(ctx context.Context, subjects, also []uuid.UUID) error {
	// Read after the lock, so that a discharge or comfort care just committed is seen.
	encounters, err := alertsdb.New(l.tx).EncountersByID(ctx, subjects)
	if err != nil {
		return err
	}
	for _, encounter := range encounters {
		account := l.accounts[encounter.ID]
		account.EncounterID, account.Ward, account.Care = &account.ID, encounter.Ward, careOf(encounter)
		if account.Care == triage.Discharged {
			account.Audience = triage.ForStrayResult
		}
	}

	alerts, err := alertsdb.New(l.tx).CurrentAlerts(ctx, alertsdb.CurrentAlertsParams{SubjectIds: subjects, AlsoIds: also})
	if err != nil {
		return err
	}
	var episodeIDs []uuid.UUID
	for _, row := range alerts {
		account := l.accounts[row.SubjectID]
		l.alerts[row.ID], account.Alerts = row, append(account.Alerts, alertOf(row))
		if row.EpisodeID != nil {
			episodeIDs = append(episodeIDs, *row.EpisodeID)
		}
	}
	if len(episodeIDs) == 0 {
		return nil // an open episode always has a current alert
	}
	slices.SortFunc(episodeIDs, func(a, b uuid.UUID) int { return slices.Compare(a[:], b[:]) })
	episodeIDs = slices.Compact(episodeIDs)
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
		account := l.accounts[row.SubjectID]
		l.episodes[row.ID], loaded[row.ID] = row, episodeOf(row)
		account.Episodes = append(account.Episodes, loaded[row.ID])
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

// Subject returns one of the subjects that the ledger was opened for.
func (l *LockedSubjects) Subject(subject uuid.UUID) *Subject { return l.accounts[subject] }

// LoadPages reads what the open episode's pages have said, which an answer needs.
func (a *Subject) LoadPages(ctx context.Context, tx *postgres.Tx) error {
	episode := a.OpenEpisode()
	if episode == nil {
		return nil
	}
	rows, err := alertsdb.New(tx).PagesSinceAnswered(ctx, alertsdb.PagesSinceAnsweredParams{EpisodeID: episode.ID, Answered: episode.Answered})
	if err != nil {
		return fmt.Errorf("read the pages of episode %s: %w", episode.ID, err)
	}
	for _, row := range rows {
		a.Pages = append(a.Pages, PageOf(row))
	}
	return nil
}

// Update opens a ledger for one subject, lets change work on it, and saves it.
func Update(ctx context.Context, tx *postgres.Tx, policy *triage.Policy, subject uuid.UUID, change func(*Subject) error, also ...uuid.UUID) error {
	ledger, err := Lock(ctx, tx, policy, []uuid.UUID{subject}, also...)
	if err != nil {
		return err
	}
	if err := change(ledger.Subject(subject)); err != nil {
		return err
	}
	return ledger.Save(ctx)
}

var subjectNamespace = uuid.MustParse("6f1b0c52-7f0e-4a55-9c1d-5a1f3f0d9b10")

// SubjectFor is the stable id of something that is not an encounter, such as one ward's feed.
func SubjectFor(rule clinical.Rule, name string) uuid.UUID {
	return uuid.NewSHA1(subjectNamespace, []byte(string(rule)+"/"+name))
}
