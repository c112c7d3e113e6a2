package outbound

import (
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/google/uuid"

	"github.com/vigil-health/vigil/internal/clinical"
	"github.com/vigil-health/vigil/internal/monitor/changes"
	"github.com/vigil-health/vigil/internal/outbound/outbounddb"
	"github.com/vigil-health/vigil/internal/platform/postgres"
)

// thread is one receiver's view of one alert, or of a stay's scores of which there is one at a time.
type thread struct {
	receiver, stay uuid.UUID
	subject        string
}

// subjectOf gives the built-in scores one subject, since each takes another's place. A hospital's own may stand beside them.
func subjectOf(score clinical.ScoreName) string {
	if clinical.BuiltIn.Table(score) != nil {
		return "score"
	}
	return "score " + string(score)
}

func threadsOf(receiver uuid.UUID, change changes.Change) (threads []thread) {
	if change.Alert != nil {
		return []thread{{receiver, change.EncounterID, change.Alert.ID.String()}}
	}
	for _, table := range clinical.InUse().Tables() {
		threads = append(threads, thread{receiver, change.EncounterID, subjectOf(table.Name)})
	}
	return slices.Compact(threads)
}

// ledger has what receivers have been told around the times of some changes, in order of time.
type ledger map[thread][]outbounddb.ToldResult

func readLedger(ctx context.Context, tx *postgres.Tx, all []changes.Change) (ledger, error) {
	var query outbounddb.ToldResultsAroundParams
	for _, change := range all {
		for _, receiver := range change.Receivers {
			for _, t := range threadsOf(receiver, change) {
				query.Receivers = append(query.Receivers, t.receiver)
				query.Encounters = append(query.Encounters, t.stay)
				query.Subjects = append(query.Subjects, t.subject)
				query.Since = append(query.Since, change.Since)
				query.Until = append(query.Until, change.Until)
			}
		}
	}
	rows, err := outbounddb.New(tx).ToldResultsAround(ctx, query)
	if err != nil {
		return nil, fmt.Errorf("read what receivers were told: %w", err)
	}
	told := ledger{}
	for _, row := range rows {
		told.put(row)
	}
	return told, nil
}

func (l ledger) search(t thread, at time.Time) (position int, found bool) {
	return slices.BinarySearchFunc(l[t], at, func(row outbounddb.ToldResult, at time.Time) int { return row.At.Compare(at) })
}

func (l ledger) put(row outbounddb.ToldResult) {
	t := thread{row.ReceiverID, row.EncounterID, row.Subject}
	position, found := l.search(t, row.At)
	if found {
		l[t][position] = row
	} else {
		l[t] = slices.Insert(l[t], position, row)
	}
}

func (l ledger) at(t thread, at time.Time) (outbounddb.ToldResult, bool) {
	position, found := l.search(t, at)
	if !found {
		return outbounddb.ToldResult{}, false
	}
	return l[t][position], true
}

// before is the last that has not been withdrawn.
func (l ledger) before(t thread, at time.Time) (outbounddb.ToldResult, bool) {
	position, _ := l.search(t, at)
	for _, row := range slices.Backward(l[t][:position]) {
		if row.Digest != 0 {
			return row, true
		}
	}
	return outbounddb.ToldResult{}, false
}

// timesToCheck are those of a change's new scores, and of the told ones that it may have altered.
func (l ledger) timesToCheck(threads []thread, change changes.Change) []time.Time {
	times := slices.Concat(change.Entered, change.Routine)
	for _, t := range threads {
		first, _ := l.search(t, change.Since)
		for _, row := range l[t][first:] {
			if row.At.After(change.Until) {
				break
			}
			times = append(times, row.At)
		}
	}
	slices.SortFunc(times, time.Time.Compare)
	return slices.CompactFunc(times, time.Time.Equal)
}
