package chaos_test

import (
	"context"
	"fmt"
	"math/rand/v2"
	"sync"
	"sync/atomic"
	"time"

	"github.com/vigil-health/vigil/internal/clinical"
	"github.com/vigil-health/vigil/internal/events"
	"github.com/vigil-health/vigil/internal/platform/auth"
	"github.com/vigil-health/vigil/internal/platform/ticker"
	"github.com/vigil-health/vigil/internal/testkit/testenv"
	"github.com/vigil-health/vigil/internal/testkit/wardtest"
	"github.com/vigil-health/vigil/internal/web/api"
	"github.com/vigil-health/vigil/internal/web/client"
)

// Each steady bed is well, and sends a full set every second.
const steadyBeds = 12

const poisonMark = "poison"

// receipts is what the clients did, and were told. The checker knows nothing else about the run.
type receipts struct {
	// mu guards the lists. Each of their items belongs to one goroutine until the load stops.
	mu          sync.Mutex
	charts      []*chart
	emergencies []*emergency
	poison      int
	// kafkaWipedAt is when the broker last went down before it lost everything.
	kafkaWipedAt time.Time
}

// chart is what one patient's record should hold.
type chart struct {
	*wardtest.Bed
	readings     map[readingKey]sentReading
	ward         string
	isDischarged bool
}

type readingKey struct {
	measure string
	second  int64
}

type sentReading struct {
	api.NewReading
	sentAt time.Time
}

func (r *receipts) readings() (count int) {
	for _, chart := range r.charts {
		count += len(chart.readings)
	}
	return count
}

type load struct {
	site *site
	told *receipts
	// spare patients are admitted beforehand, since a fault may keep anyone from being admitted.
	spare   chan *chart
	sets    atomic.Int64
	end     context.CancelFunc
	senders sync.WaitGroup
}

func startLoad(s *site, seed uint64) *load {
	const spareBeds = 32
	running, end := context.WithCancel(s.T.Context())
	l := &load{site: s, told: &receipts{}, end: end, spare: make(chan *chart, spareBeds)}
	s.T.Cleanup(l.senders.Wait)
	for number := range steadyBeds + spareBeds {
		bed := s.Admit(fmt.Sprint("4B-", number), func(admission *api.Admission) { admission.AdmittedAt = time.Now().Add(-2 * time.Hour) })
		patient := &chart{Bed: bed, readings: map[readingKey]sentReading{}, ward: bed.Ward}
		l.told.charts = append(l.told.charts, patient)
		if number >= steadyBeds {
			l.spare <- patient
		}
	}
	for number, patient := range l.told.charts[:steadyBeds] {
		random := rand.New(rand.NewPCG(seed, uint64(number)))
		l.senders.Go(func() {
			for ticker.Sleep(running, time.Second) {
				l.round(patient, waysIn[number%len(waysIn)], random)
			}
		})
	}
	return l
}

// record sends a set that was taken now, with any readings that have earlier times of their own.
func (l *load) record(patient *chart, send wayIn, set []api.NewReading) (at time.Time) {
	sentAt := time.Now()
	at = sentAt.UTC().Truncate(time.Second)
	for i := range set {
		if set[i].EffectiveAt.IsZero() {
			set[i].EffectiveAt = at
		}
		patient.readings[readingKey{set[i].Measure, set[i].EffectiveAt.Unix()}] = sentReading{set[i], sentAt}
	}
	send(l.site, patient.Bed, set)
	return at
}

// round is a set and, now and then, a late result, an amendment, a withdrawal or a transfer.
func (l *load) round(patient *chart, send wayIn, random *rand.Rand) {
	set := wardtest.FullSet(wardtest.Pulse(80+random.IntN(16)), wardtest.SpO2(95+random.IntN(3)))
	if random.IntN(10) == 0 {
		for _, late := range []api.NewReading{wardtest.Reading(clinical.GCSTotal, 15), wardtest.Reading(clinical.Platelets, 140+random.IntN(20))} {
			late.EffectiveAt = time.Now().UTC().Truncate(time.Second).Add(-3 * time.Second)
			set = append(set, late)
		}
	}
	at := l.record(patient, send, set)
	l.sets.Add(1)

	pulse := readingKey{string(clinical.HeartRate), at.Unix()}
	reason := api.Reason{Reason: "mistyped"}
	switch random.IntN(30) {
	case 0, 1:
		amended := sentReading{wardtest.Pulse(96 + random.IntN(4)), time.Now()}
		l.site.post(auth.Nurse, l.pathOf(patient, pulse)+"/amend", api.Amendment{Measurement: amended.Measurement, Reason: reason})
		amended.EffectiveAt = at
		patient.readings[pulse] = amended
	case 2:
		l.site.post(auth.Nurse, l.pathOf(patient, pulse)+"/withdraw", reason)
		delete(patient.readings, pulse)
	case 3:
		l.transfer(patient)
	}
}

// pathOf finds a reading as a person would, since not every way in says what its id is.
func (l *load) pathOf(patient *chart, key readingKey) (path string) {
	l.site.insist("a look at the chart", func(ctx context.Context, number int) error {
		readings, err := client.All[api.Reading](ctx, l.site.client(auth.Nurse, number), patient.Path+"/observations?measure="+key.measure)
		for _, reading := range readings {
			if reading.EffectiveAt.Unix() == key.second {
				path = "/observations/" + reading.ID.String()
			}
		}
		return err
	})
	return path
}

func (l *load) transfer(patient *chart) {
	patient.ward = "W" + testenv.UniqueName()
	// With its time, since a try that was held up may be carried out after the next transfer.
	move := api.Transfer{Location: api.Location{Ward: patient.ward, Bed: "1"}, At: time.Now()}
	l.site.post(auth.Nurse, patient.Path+"/transfer", move)
}

// await lets so many more sets be accepted.
func (l *load) await(sets int) {
	goal := l.sets.Load() + int64(sets)
	testenv.Eventually(l.site.T, func() error { return testenv.Unless(l.sets.Load() >= goal, "no sets are being accepted") })
}

// poison goes in among a patient's good records, under their key.
func (l *load) poison(random *rand.Rand) {
	topics := []events.Topic{events.ObservationRecorded, events.AlertGenerated, events.EncounterStatusChanged}
	for _, value := range []string{poisonMark, poisonMark + "\xff", `{"` + poisonMark + `": 1, "schema_version": 99}`} {
		key := l.told.charts[random.IntN(steadyBeds)].ID.String()
		testenv.Produce(l.site.T, l.site.Kafka, events.Message{Topic: topics[random.IntN(len(topics))], Key: []byte(key), Value: []byte(value)})
		l.told.poison++
	}
}

func (l *load) stop() *receipts {
	l.end()
	l.senders.Wait()
	l.told.kafkaWipedAt = l.site.kafkaWipedAt
	return l.told
}
