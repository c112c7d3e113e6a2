package inbox_test

import (
	"fmt"
	"math/rand/v2"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/vigil-health/vigil/internal/format/hl7"
	"github.com/vigil-health/vigil/internal/intake/inbox"
	"github.com/vigil-health/vigil/internal/platform/postgres"
	"github.com/vigil-health/vigil/internal/testkit/costtest"
	"github.com/vigil-health/vigil/internal/testkit/scoringtest"
)

// loadOf is messages of some sets of seven readings, with a patient for each sender.
func loadOf(t testing.TB, h *scoringtest.Hospital, senders, sets int) costtest.Load {
	mrns := make([]string, senders)
	for i := range mrns {
		mrns[i] = h.Admit("4B").Patient().MRN
	}
	signs := []struct {
		code, unit string
		least      int
	}{
		{"8867-4^Heart rate", "/min", 70}, {"9279-1^Respiratory rate", "/min", 13}, {"59408-5^Oxygen saturation by pulse oximetry", "%", 96},
		{"8310-5^Body temperature", "Cel", 35}, {"8480-6^Systolic blood pressure", "mm[Hg]", 120},
		{"8462-4^Diastolic blood pressure", "mm[Hg]", 70}, {"29463-7^Body weight", "kg", 70},
	}
	at := time.Now().Add(-24 * time.Hour).Truncate(time.Second)
	random := rand.New(rand.NewPCG(1, 2))
	next := func(sender int) []byte {
		message := fmt.Appendf(nil, "MSH|^~\\&|CHARTING|MAIN|VIGIL||%s||ORU^R01^ORU_R01|%d|P|2.5.1\rPID|1||%s^^^^MR||Patient^Synthetic\rPV1|1|I|4B^^1\r",
			stamp(at), at.UnixMilli(), mrns[sender])
		for set := range sets {
			at = at.Add(time.Millisecond)
			taken := at.Format("20060102150405.000-0700")
			message = fmt.Appendf(message, "OBR|%d||V%d|8716-3^Vital signs^LN|||%s\r", set+1, at.UnixMilli(), taken)
			for i, sign := range signs {
				message = fmt.Appendf(message, "OBX|%d|NM|%s^LN||%d|%s^^UCUM|||||F|||%s\r", i+1, sign.code, sign.least+random.IntN(4), sign.unit, taken)
			}
		}
		return message
	}
	open := func(database *postgres.DB) func([]byte) error {
		messages := inbox.New(database, h.Intake)
		return func(message []byte) error {
			return messages.ReceiveHL7(t.Context(), hl7.Frame{Data: message}).Verdict.Refusal
		}
	}
	return costtest.Load{Senders: senders, Readings: len(signs) * sets, Next: next, Open: open}
}

func TestAMessageTakesFewStatementsHoweverLarge(t *testing.T) {
	h := open(t)
	single := costtest.Open(t, h.DB, 1)
	for _, sets := range []int{1, 142} {
		load := loadOf(t, h.Hospital, 1, sets)
		send := load.Open(single)
		traffic := costtest.Count(t, single, func() { require.NoError(t, send(load.Next(0))) })
		assert.LessOrEqual(t, traffic.Statements, 19, "%d sets", sets)
		assert.LessOrEqual(t, traffic.RoundTrips, 11, "%d sets", sets)
	}
	assert.Len(t, h.texts("SELECT format FROM result_sets"), 2*143)
	assert.Empty(t, h.texts("SELECT '' FROM result_versions"))
}

func TestAMessageAndItsVersionsTakeUnder200BytesAReading(t *testing.T) {
	h := open(t)
	load := loadOf(t, h.Hospital, 1, 1)
	send := load.Open(h.DB)
	sendSome := func(count int) {
		for range count {
			require.NoError(t, send(load.Next(0)))
		}
	}
	sendSome(20) // the first rows pay for each table's maps
	before := costtest.FeedBytes(t, h.DB)
	const messages = 500
	sendSome(messages)
	assert.Less(t, (costtest.FeedBytes(t, h.DB)-before)/(messages*load.Readings), 200)
}

func BenchmarkHL7(b *testing.B) {
	for _, size := range []struct {
		name          string
		senders, sets int
	}{{"7 rows", 32, 1}, {"7 rows, one sender", 1, 1}, {"98 rows", 2, 14}, {"994 rows", 2, 142}} {
		b.Run(size.name, func(b *testing.B) {
			h := scoringtest.Open(b)
			costtest.Benchmark(b, h.DB, loadOf(b, h, size.senders, size.sets))
		})
	}
}
