package outbound

import (
	"context"
	"crypto/rand"
	"encoding/json"
	"fmt"
	"log/slog"
	"slices"
	"time"

	"github.com/google/uuid"

	"github.com/vigil-health/vigil/internal/chart"
	"github.com/vigil-health/vigil/internal/clinical"
	"github.com/vigil-health/vigil/internal/monitor/alerts"
	"github.com/vigil-health/vigil/internal/monitor/changes"
	"github.com/vigil-health/vigil/internal/outbound/outbounddb"
	"github.com/vigil-health/vigil/internal/platform/postgres"
)

const (
	changesAtOnce = 200
	// routineGap is the longest that a monitored patient goes without a score being sent, while it stays the same.
	routineGap = 15 * time.Minute
	// oldestRoutine keeps a merge or a corrected birth date from sending the last score of every past stay.
	oldestRoutine = 24 * time.Hour
)

// Compose turns changes into messages. It stops after a second, so that sending can start.
func (s *Service) Compose(ctx context.Context) error {
	for started := time.Now(); time.Since(started) < time.Second; {
		var taken int
		err := s.DB.InTx(ctx, func(tx *postgres.Tx) (err error) {
			taken, err = s.composeSome(ctx, tx)
			return err
		})
		if err != nil || taken < changesAtOnce {
			return err
		}
	}
	return nil
}

// composeSome holds a lock that one process has at a time, so the ids of a patient's messages are in the order of the changes.
func (s *Service) composeSome(ctx context.Context, tx *postgres.Tx) (taken int, err error) {
	isLocked, err := outbounddb.New(tx).TryLockComposing(ctx)
	if err != nil || !isLocked {
		return 0, err
	}
	all, err := changes.Take(ctx, tx, changesAtOnce)
	if err != nil || len(all) == 0 {
		return 0, err
	}
	// A change may be to a score that only the newest policy has.
	if err := s.Policy.Refresh(ctx, tx); err != nil {
		return 0, err
	}
	c := composer{tx: tx}
	if err := c.read(ctx, all); err != nil {
		return 0, err
	}
	for _, change := range all {
		for _, receiver := range change.Receivers {
			if err := c.compose(ctx, threadsOf(receiver, change), change); err != nil {
				return 0, err
			}
		}
	}
	return len(all), nil
}

// composer decides what each receiver should hear of some changes, by comparing the chart with what it has been told.
type composer struct {
	tx    *postgres.Tx
	wants map[uuid.UUID]outbounddb.ReceiversWantsRow
	stays map[uuid.UUID]outbounddb.StaysOfChangesRow
	told  ledger
	// scores has those of a moment by their subjects.
	scores map[moment]map[string]clinical.Score
}

type moment struct {
	stay   uuid.UUID
	micros int64
}

// read also leaves each change with only the receivers that want it.
func (c *composer) read(ctx context.Context, all []changes.Change) error {
	receivers, err := outbounddb.New(c.tx).ReceiversWants(ctx)
	if err != nil {
		return fmt.Errorf("read what receivers want: %w", err)
	}
	c.wants = map[uuid.UUID]outbounddb.ReceiversWantsRow{}
	for _, receiver := range receivers {
		c.wants[receiver.ID] = receiver
	}
	stayIDs := make([]uuid.UUID, len(all))
	for i, change := range all {
		stayIDs[i] = change.EncounterID
	}
	stays, err := outbounddb.New(c.tx).StaysOfChanges(ctx, stayIDs)
	if err != nil {
		return fmt.Errorf("read the stays: %w", err)
	}
	c.stays = map[uuid.UUID]outbounddb.StaysOfChangesRow{}
	for _, stay := range stays {
		if !stay.Backfill {
			c.stays[stay.ID] = stay
		}
	}
	for i, change := range all {
		stay, isCurrent := c.stays[change.EncounterID]
		all[i].Receivers = slices.DeleteFunc(change.Receivers, func(id uuid.UUID) bool {
			return !isCurrent || !isWanted(c.wants[id], change, stay.PatientID)
		})
	}
	c.told, err = readLedger(ctx, c.tx, all)
	if err != nil {
		return err
	}
	return c.readScores(ctx, all)
}

func isWanted(by outbounddb.ReceiversWantsRow, change changes.Change, patient uuid.UUID) bool {
	if !by.WantsEveryone && !slices.Contains(by.Patients, patient) {
		return false
	}
	if change.Alert != nil {
		return by.WantsAlerts
	}
	return by.WantsAnyScore || len(by.WantsScores) > 0
}

// readScores finds them as they are now, which may be later than a change. The next change then has nothing to add.
func (c *composer) readScores(ctx context.Context, all []changes.Change) error {
	query := outbounddb.SentScoresAtParams{Names: SentScores()}
	c.scores = map[moment]map[string]clinical.Score{}
	for _, change := range all {
		if change.Alert != nil {
			continue
		}
		for _, receiver := range change.Receivers {
			for _, at := range c.told.timesToCheck(threadsOf(receiver, change), change) {
				if key := (moment{change.EncounterID, at.UnixMicro()}); c.scores[key] == nil {
					c.scores[key] = map[string]clinical.Score{}
					query.Encounters = append(query.Encounters, change.EncounterID)
					query.Times = append(query.Times, at)
				}
			}
		}
	}
	rows, err := outbounddb.New(c.tx).SentScoresAt(ctx, query)
	if err != nil {
		return fmt.Errorf("read scores: %w", err)
	}
	for _, row := range rows {
		score, err := chart.Score(row)
		if err != nil {
			// Failing would stop every patient's messages.
			slog.Error("a damaged score cannot be sent", "encounter_id", row.EncounterID, "error", err)
			continue
		}
		c.scores[moment{row.EncounterID, row.At.UnixMicro()}][subjectOf(score.Name)] = score
	}
	return nil
}

func (c *composer) compose(ctx context.Context, threads []thread, change changes.Change) error {
	if change.Alert != nil {
		return c.composeAlert(ctx, threads[0], change)
	}
	for _, at := range c.told.timesToCheck(threads, change) {
		hasWithdrawn, err := c.withdrawScores(ctx, threads, at)
		if err != nil {
			return err
		}
		isRoutine := !hasWithdrawn && !slices.ContainsFunc(change.Entered, at.Equal)
		isNew := !isRoutine || slices.ContainsFunc(change.Routine, at.Equal)
		for _, t := range threads {
			if _, wasTold := c.told.at(t, at); !wasTold && !isNew {
				continue
			}
			if err := c.composeScore(ctx, t, at, isRoutine); err != nil {
				return err
			}
		}
	}
	return nil
}

// composeAlert follows an alert to its end once it has been told, even if it eases to a severity that is not wanted.
func (c *composer) composeAlert(ctx context.Context, t thread, change changes.Change) error {
	wants := c.wants[t.receiver]
	fitsRule := wants.WantsRules == nil || slices.Contains(wants.WantsRules, string(change.Alert.Rule))
	fitsSeverity := wants.WantsSeverities == nil || slices.Contains(wants.WantsSeverities, string(change.Alert.Severity))
	_, wasTold := c.told.at(t, change.Since)
	news := alertResult(alerts.SeenFromOutside(*change.Alert, c.stays[t.stay].Status))
	if wasTold || fitsRule && fitsSeverity && !news.Withdrawn {
		return c.tell(ctx, t, change.Since, news)
	}
	return nil
}

// withdrawScores takes back those that have gone, or that another has replaced as the patient's primary one.
func (c *composer) withdrawScores(ctx context.Context, threads []thread, at time.Time) (hasWithdrawn bool, err error) {
	for _, t := range threads {
		earlier, wasTold := c.told.at(t, at)
		if !wasTold || earlier.ScoreName == c.scores[moment{t.stay, at.UnixMicro()}][t.subject].Name {
			continue
		}
		hasWithdrawn = hasWithdrawn || earlier.Digest != 0
		if err := c.tell(ctx, t, at, removedScore(earlier.ScoreName, at)); err != nil {
			return false, err
		}
	}
	return hasWithdrawn, nil
}

func (c *composer) composeScore(ctx context.Context, t thread, at time.Time, isRoutine bool) error {
	score, exists := c.scores[moment{t.stay, at.UnixMicro()}][t.subject]
	wants := c.wants[t.receiver]
	if !exists || !wants.WantsAnyScore && !slices.Contains(wants.WantsScores, string(score.Name)) {
		return nil
	}
	_, wasTold := c.told.at(t, at)
	news := scoreResult(score)
	news.Routine = isRoutine && !wasTold
	if news.Routine && !c.isWorthSending(t, news) {
		return nil
	}
	return c.tell(ctx, t, at, news)
}

// isWorthSending thins a monitor's scores, but so that the last one sent always says what the newest does.
func (c *composer) isWorthSending(t thread, routine result) bool {
	last, found := c.told.before(t, routine.Score.At)
	if !found {
		return c.tx.Now.Sub(routine.Score.At) < oldestRoutine
	}
	return last.Gist != routine.gist() || routine.Score.At.Sub(last.At) >= routineGap
}

// patientAsKnown is what a receiver files a stay's results under.
func (c *composer) patientAsKnown(t thread) string {
	stay := c.stays[t.stay]
	if kind(c.wants[t.receiver].Kind) == byFHIR {
		return stay.PatientID.String()
	}
	return stay.MRN + "^" + stay.Authority
}

// tell queues a result, unless the receiver has had the same, of the same patient.
func (c *composer) tell(ctx context.Context, t thread, at time.Time, news result) error {
	const controlIDLength = 20 // the most that version 2.5.1 allows
	row := outbounddb.ToldResult{ReceiverID: t.receiver, EncounterID: t.stay, Subject: t.subject, At: at, Gist: news.gist()}
	row.Digest = news.digest(c.patientAsKnown(t))
	if news.Score != nil {
		row.ScoreName = news.Score.Name
	}
	earlier, wasTold := c.told.at(t, at)
	if wasTold && earlier.Digest == row.Digest {
		return nil
	}
	news.Corrects = earlier.WasFinal && earlier.ScoreName == row.ScoreName
	row.WasFinal = news.Corrects || news.isFinal()
	c.told.put(row)

	encoded, err := json.Marshal(news)
	if err != nil {
		return fmt.Errorf("encode a result of encounter %s: %w", t.stay, err)
	}
	queries := outbounddb.New(c.tx.Later)
	if err := queries.SaveToldResult(ctx, outbounddb.SaveToldResultParams(row)); err != nil {
		return err
	}
	return queries.InsertOutboundMessage(ctx, outbounddb.InsertOutboundMessageParams{
		ReceiverID: t.receiver, EncounterID: t.stay, ControlID: rand.Text()[:controlIDLength], Result: encoded, CreatedAt: c.tx.Now,
	})
}
