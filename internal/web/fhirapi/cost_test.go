package fhirapi_test

import (
	"fmt"
	"math/rand/v2"
	"net/http"
	"testing"
	"time"

	"github.com/google/uuid"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/vigil-health/vigil/internal/platform/postgres"
	"github.com/vigil-health/vigil/internal/testkit/costtest"
)

const vitalSigns = `"category":[{"coding":[{"system":"http://terminology.hl7.org/CodeSystem/observation-category","code":"vital-signs","display":"Vital Signs"}]}]`

// load is Bundles of some sets of seven readings, with a patient for each sender.
func (f *feed) load(senders, sets int, withIdentifiers bool) costtest.Load {
	patients := make([]string, senders)
	encounters := make([]string, senders)
	for i := range senders {
		stay, patient := f.admit()
		patients[i] = patient
		encounters[i] = fmt.Sprintf(`"encounter":{"reference":"Encounter/%s"}`, stay.ID)
	}
	at := f.then.Add(-24 * time.Hour)
	random := rand.New(rand.NewPCG(1, 2))
	next := func(sender int) []byte {
		var entries []string
		for range sets {
			at = at.Add(time.Millisecond)
			for _, value := range []string{
				pulse(60 + random.IntN(30)), breaths(12 + random.IntN(8)), saturation(96 + random.IntN(4)), temperature(36 + random.IntN(2)),
				systolic(115 + random.IntN(30)), diastolic(60 + random.IntN(30)), measured("29463-7", "Body weight", 60+random.IntN(30), "kg"),
			} {
				members := []string{vitalSigns, encounters[sender], value}
				if withIdentifiers {
					members = append(members, identified(uuid.NewString()))
				}
				entries = append(entries, observed(patients[sender], at, members...))
			}
		}
		return bundleOf("transaction", entries...)
	}
	open := func(database *postgres.DB) func([]byte) error {
		through := f.on(database)
		return func(bundle []byte) error {
			if response := through.send("POST ", bundle); response.Code != http.StatusOK {
				return fmt.Errorf("status %d: %s", response.Code, response.Body)
			}
			return nil
		}
	}
	return costtest.Load{Senders: senders, Readings: 7 * sets, Next: next, Open: open}
}

func TestABundleTakesFewStatementsHoweverLarge(t *testing.T) {
	t.Parallel()
	f := openFeed(t)
	single := costtest.Open(t, f.DB, 1)
	for _, sets := range []int{1, 142} {
		load := f.load(1, sets, true)
		send := load.Open(single)
		traffic := costtest.Count(t, single, func() { require.NoError(t, send(load.Next(0))) })
		assert.LessOrEqual(t, traffic.Statements, 19, "%d sets", sets)
		assert.LessOrEqual(t, traffic.RoundTrips, 10, "%d sets", sets)
	}
	assert.Equal(t, 4, f.count("inbound_messages"))
	assert.Equal(t, 2*143, f.count("result_sets"))
	assert.Zero(t, f.count("fhir_results"))
}

func TestABundleTakesFewStatementsHoweverManyPatientsItHas(t *testing.T) {
	t.Parallel()
	f := openFeed(t)
	patients := make([]string, 60)
	for i := range patients {
		_, patients[i] = f.admit()
	}
	single := costtest.Open(t, f.DB, 1)
	through := f.on(single)
	traffic := costtest.Count(t, single, func() {
		f.then = f.then.Add(time.Second)
		var entries []string
		for _, patient := range patients {
			entries = append(entries, observed(patient, f.then, pulse(80)), observed(patient, f.then, breaths(16)))
		}
		through.post("batch", entries...)
	})
	assert.LessOrEqual(t, traffic.Statements, 19)
	assert.Len(t, f.sets(), 2*len(patients))
}

// It runs alone, since another test's open transaction keeps Postgres from reusing the room of dead rows.
func TestABundlesMessageAndVersionsTakeUnder200BytesAReading(t *testing.T) {
	f := openFeed(t)
	load := f.load(1, 1, false)
	send := load.Open(f.DB)
	sendSome := func(count int) {
		for range count {
			require.NoError(t, send(load.Next(0)))
		}
	}
	sendSome(20) // the first rows pay for each table's maps
	before := costtest.FeedBytes(t, f.DB)
	const bundles = 500
	sendSome(bundles)
	assert.Less(t, (costtest.FeedBytes(t, f.DB)-before)/(bundles*load.Readings), 200)
}

func BenchmarkBundle(b *testing.B) {
	for _, size := range []struct {
		name            string
		senders, sets   int
		withIdentifiers bool
	}{
		{"7 entries", 32, 1, false}, {"7 entries, one sender", 1, 1, false}, {"7 entries with identifiers", 32, 1, true},
		{"98 entries", 2, 14, false}, {"994 entries", 2, 142, false},
	} {
		b.Run(size.name, func(b *testing.B) {
			f := openFeed(b)
			costtest.Benchmark(b, f.DB, f.load(size.senders, size.sets, size.withIdentifiers))
		})
	}
}
