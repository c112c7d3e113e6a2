package scoring

import (
	"context"
	"time"

	"github.com/google/uuid"
	"github.com/hashicorp/golang-lru/v2/expirable"

	"github.com/vigil-health/vigil/internal/chart"
	"github.com/vigil-health/vigil/internal/clinical"
	"github.com/vigil-health/vigil/internal/monitor/scoring/scoringdb"
	"github.com/vigil-health/vigil/internal/platform/postgres"
)

const (
	recentSets = 2048
	// recentFor covers the slowest scorer's usual lag. It is short because a failover can give a change's number to another.
	recentFor = 5 * time.Second
	// longestTurn is how long a scorer waits for another's read before making its own.
	longestTurn = 20 * time.Millisecond
)

// RecentSets lets a process's scorers share one read, and one copy, of each new set.
// They read Postgres and not the event, since an event can be edited, and does not say which readings are live.
type RecentSets struct {
	// changes has no readings for a change that stored none. They are never written to.
	changes *expirable.LRU[change, []*clinical.Reading]
	turn    chan struct{}
}

type change struct {
	encounter uuid.UUID
	seq       int64
}

// NewRecentSets is for all the engines on one database.
func NewRecentSets() *RecentSets {
	return &RecentSets{changes: expirable.NewLRU[change, []*clinical.Reading](recentSets, nil, recentFor), turn: make(chan struct{}, 1)}
}

// read gives the readings that each of the updates' changes stored, whatever has become of them since.
func (r *RecentSets) read(ctx context.Context, tx *postgres.Tx, updates []*Update) (map[change][]*clinical.Reading, error) {
	found := make(map[change][]*clinical.Reading, len(updates))
	missing := r.lookUp(updates, found)
	if len(missing) == 0 {
		return found, nil
	}
	select {
	case r.turn <- struct{}{}:
		defer func() { <-r.turn }()
	case <-time.After(longestTurn):
	}
	missing = r.lookUp(missing, found)
	if len(missing) == 0 {
		return found, nil
	}

	var query scoringdb.SetsBetweenParams
	var fetched []change
	for _, update := range missing {
		first := len(fetched)
		for seq := update.PreviousSeq + 1; seq <= update.Seq; seq++ {
			if _, isKnown := found[change{update.EncounterID, seq}]; !isKnown {
				fetched = append(fetched, change{update.EncounterID, seq})
			}
		}
		query.EncounterIds = append(query.EncounterIds, update.EncounterID)
		query.AfterSeqs = append(query.AfterSeqs, fetched[first].seq-1)
		query.ThroughSeqs = append(query.ThroughSeqs, fetched[len(fetched)-1].seq)
	}
	sets, err := scoringdb.New(tx).SetsBetween(ctx, query)
	if err != nil {
		return nil, err
	}
	for i := range sets {
		found[change{sets[i].EncounterID, sets[i].Seq}], err = chart.SetReadings(&sets[i])
		if err != nil {
			return nil, err
		}
	}
	for _, key := range fetched {
		r.changes.Add(key, found[key])
	}
	return found, nil
}

// lookUp adds what is remembered to found, and returns the updates that need more.
func (r *RecentSets) lookUp(updates []*Update, found map[change][]*clinical.Reading) (missing []*Update) {
	for _, update := range updates {
		isWhole := true
		for seq := update.PreviousSeq + 1; seq <= update.Seq; seq++ {
			key := change{update.EncounterID, seq}
			if readings, isKnown := r.changes.Peek(key); isKnown {
				found[key] = readings
			} else if _, wasFound := found[key]; !wasFound {
				isWhole = false
			}
		}
		if !isWhole {
			missing = append(missing, update)
		}
	}
	return missing
}

// isForRules lets through an implausible value that a person charted, which ends the value before it.
func isForRules(reading *clinical.Reading) bool {
	return reading.Flag == clinical.Unflagged || reading.Flag == clinical.Implausible && reading.Source == clinical.Manual
}

// loadAdded leaves out the readings that the same changes ended.
func (e *Engine) loadAdded(ctx context.Context, tx *postgres.Tx, updates []*Update, ended map[uuid.UUID]bool) error {
	changes, err := e.Recent.read(ctx, tx, updates)
	if err != nil {
		return err
	}
	for _, update := range updates {
		update.stored = changes
		for seq := update.PreviousSeq + 1; seq <= update.Seq; seq++ {
			count := len(update.Added)
			for _, reading := range changes[change{update.EncounterID, seq}] {
				lookback, reads := update.Scorer.Lookback[reading.Measure]
				if reads && isForRules(reading) && !ended[reading.ID] {
					update.Added = append(update.Added, reading)
					update.affect(reading.At, reading.At.Add(lookback))
				}
			}
			if len(update.Added) > count {
				update.touches = append(update.touches, touch{seq, update.Added[count].At})
			}
		}
	}
	return nil
}
