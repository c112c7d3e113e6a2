package chaos_test

import (
	"context"
	"fmt"
	"math/rand/v2"
	"sync"
	"sync/atomic"
	"time"

	"github.com/google/uuid"
	"github.com/stretchr/testify/assert"

	"github.com/vigil-health/vigil/internal/clinical"
	"github.com/vigil-health/vigil/internal/events"
	"github.com/vigil-health/vigil/internal/platform/auth"
	"github.com/vigil-health/vigil/internal/platform/ticker"
	"github.com/vigil-health/vigil/internal/testkit/testenv"
	"github.com/vigil-health/vigil/internal/testkit/wardtest"
	"github.com/vigil-health/vigil/internal/web/api"
	"github.com/vigil-health/vigil/internal/web/client"
)

// Each bed sends a full set every second and, with one in lateEvery, an earlier GCS and platelet count.
const beds, lateEvery = 20, 10

const poisonMark = "poison"

// receipts is what the clients did, and were told. The checker knows nothing else about the run.
type receipts struct {
	beds      []*wardtest.Bed
	accepted  [beds]map[uuid.UUID]api.NewReading
	collapsed []*wardtest.Bed
	poison    int
}

func (l *receipts) readings() (count int) {
	for _, accepted := range l.accepted {
		count += len(accepted)
	}
	return count
}

type load struct {
	site *site
	told receipts
	// The first so many beds have collapsed.
	collapses atomic.Int64
	sets      atomic.Int64
	end       context.CancelFunc
	senders   sync.WaitGroup
}

func startLoad(s *site, seed uint64) *load {
	running, end := context.WithCancel(s.T.Context())
	l := &load{site: s, end: end}
	s.T.Cleanup(l.senders.Wait)
	for number := range beds {
		l.told.beds = append(l.told.beds, s.Admit(fmt.Sprint("4B-", number)))
		l.told.accepted[number] = map[uuid.UUID]api.NewReading{}
	}
	for number := range beds {
		l.senders.Go(func() { l.send(running, number, rand.New(rand.NewPCG(seed, uint64(number)))) })
	}
	return l
}

// send ends with a set taken after the run, so that every collapse has been reported.
func (l *load) send(running context.Context, number int, random *rand.Rand) {
	ctx, rounds := l.site.T.Context(), 0
	for live := true; live && ctx.Err() == nil; {
		live = ticker.Sleep(running, time.Second)
		set := wardtest.FullSet(wardtest.Pulse(80+random.IntN(16)), wardtest.SpO2(95+random.IntN(3)))
		if int64(number) < l.collapses.Load() {
			set = wardtest.FullSet(wardtest.RespRate(28), wardtest.SpO2(89), wardtest.Pulse(115))
		}
		at := time.Now().UTC().Truncate(time.Second)
		for i := range set {
			set[i].EffectiveAt = at
		}
		if rounds++; rounds%lateEvery == 1 {
			for _, late := range []api.NewReading{wardtest.Reading(clinical.GCSTotal, 15), wardtest.Reading(clinical.Platelets, 130+random.IntN(40))} {
				late.EffectiveAt = at.Add(-3 * time.Second)
				set = append(set, late)
			}
		}
		// Like a real sender, it repeats a set that was not acknowledged, at whichever copy answers.
		for turn, sent := number, false; !sent && ctx.Err() == nil; turn++ {
			nurse := l.site.As(auth.Nurse)
			nurse.URL = "http://" + l.site.apis[turn%copies]
			receipt, err := client.Call[api.Receipt](ctx, nurse, "POST "+l.told.beds[number].Path+"/observations", api.Submission{Observations: set})
			for i, item := range receipt.Items {
				l.told.accepted[number][item.ID] = set[i]
			}
			sent = err == nil || !ticker.Sleep(ctx, 100*time.Millisecond)
		}
		l.sets.Add(1)
	}
}

func (l *load) collapse() { l.collapses.Add(1) }

// await lets so many more sets be accepted.
func (l *load) await(sets int) {
	goal := l.sets.Load() + int64(sets)
	testenv.Eventually(l.site.T, func() error { return testenv.Unless(l.sets.Load() >= goal, "no sets are being accepted") })
}

// poison goes in among a patient's good records, under their key.
func (l *load) poison(random *rand.Rand) {
	topics := []events.Topic{events.ObservationRecorded, events.AlertGenerated, events.EncounterStatusChanged}
	for _, value := range []string{poisonMark, poisonMark + "\xff", `{"` + poisonMark + `": 1, "schema_version": 99}`} {
		key := l.told.beds[random.IntN(beds)].ID.String()
		testenv.Produce(l.site.T, l.site.Kafka, events.Message{Topic: topics[random.IntN(len(topics))], Key: []byte(key), Value: []byte(value)})
		l.told.poison++
	}
}

func (l *load) stop() *receipts {
	l.end()
	l.senders.Wait()
	assert.Less(l.site.T, l.collapses.Load(), int64(beds), "some patients must stay well")
	l.told.collapsed = append(l.told.collapsed, l.told.beds[:l.collapses.Load()]...)
	return &l.told
}
