// Package exporttest writes exports of synthetic patients, of any size, in the shapes that hospitals' exports have.
package exporttest

import (
	"bufio"
	"fmt"
	"io"
	"iter"
	"math"
	"math/rand/v2"
	"os"
	"strconv"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
)

// vital is one of the readings in every set. It is at usual in health, and at ill when the patient is at their worst.
type vital struct {
	name, loinc, unit  string
	usual, ill, spread float64
	places             int
}

var vitals = [...]vital{
	{"heart_rate", "8867-4", "/min", 78, 128, 12, 0},
	{"respiratory_rate", "9279-1", "/min", 15, 27, 3, 0},
	{"spo2", "59408-5", "%", 97, 90, 3, 0},
	{"systolic_bp", "8480-6", "mm[Hg]", 126, 92, 16, 0},
	{"diastolic_bp", "8462-4", "mm[Hg]", 74, 52, 10, 0},
	{"temperature", "8310-5", "Cel", 36.8, 38.9, 0.5, 1},
	{"oxygen_flow", "3151-8", "L/min", 0, 6, 0, 0},
}

// SetSize is the number of readings in a set.
const SetSize = len(vitals)

// Export is some stays of equal length.
type Export struct {
	Stays, Sets int
	// Every is the time between a stay's sets.
	Every time.Duration
}

// Readings is how many the export has.
func (e Export) Readings() int { return e.Stays * e.Sets * SetSize }

// Reading is the place of one in an Export.
type Reading struct{ Stay, Set, Vital int }

// ByPatient is every reading, one stay after another.
func (e Export) ByPatient() iter.Seq[Reading] { return e.ordered(func(n int) int { return n }) }

// ByTime interleaves the stays.
func (e Export) ByTime() iter.Seq[Reading] {
	return e.ordered(func(n int) int {
		set := n / SetSize
		return (set%e.Stays*e.Sets+set/e.Stays)*SetSize + n%SetSize
	})
}

// Shuffled scatters even the readings of one set.
func (e Export) Shuffled() iter.Seq[Reading] {
	const prime = 2_147_483_647
	return e.ordered(func(n int) int { return n * prime % e.Readings() })
}

func (e Export) ordered(permute func(int) int) iter.Seq[Reading] {
	return func(yield func(Reading) bool) {
		for i := range e.Readings() {
			n := permute(i)
			if !yield(Reading{Stay: n / SetSize / e.Sets, Set: n / SetSize % e.Sets, Vital: n % SetSize}) {
				return
			}
		}
	}
}

func (r Reading) mrn() string { return "SYN-" + strconv.Itoa(r.Stay) }

func (e Export) at(r Reading) time.Time {
	start := time.Date(2021, time.March, 4, 8, r.Stay%997, 0, 0, time.UTC)
	return start.Add(time.Duration(r.Set) * e.Every)
}

// value depends only on the reading's place. Each patient falls ill and recovers at a pace of their own.
func (r Reading) value() string {
	v := vitals[r.Vital]
	noise := rand.NewPCG(uint64(r.Stay), uint64(r.Set*SetSize+r.Vital)).Uint64() //nolint:gosec // Places are not negative.
	illness := math.Pow(max(math.Sin(float64(r.Stay)+float64(r.Set)/float64(20+r.Stay%50)), 0), 8)
	value := v.usual + illness*(v.ill-v.usual) + v.spread*(float64(noise%2001)/1000-1)
	return strconv.FormatFloat(value, 'f', v.places, 64)
}

// Format writes readings. Those that put a set together expect its readings in a row.
type Format func(e Export, out io.Writer, readings iter.Seq[Reading])

// Long is CSV with a row for each reading.
func Long(e Export, out io.Writer, readings iter.Seq[Reading]) {
	fmt.Fprintln(out, "mrn,time,measure,value,unit")
	for r := range readings {
		v := vitals[r.Vital]
		fmt.Fprintf(out, "%s,%s,%s,%s,%s\n", r.mrn(), e.at(r).Format("2006-01-02 15:04"), v.name, r.value(), v.unit)
	}
}

// Wide is CSV with a row for each set.
func Wide(e Export, out io.Writer, readings iter.Seq[Reading]) {
	fmt.Fprint(out, "Patient,Time")
	for _, v := range vitals {
		fmt.Fprintf(out, ",%s (%s)", v.name, v.unit)
	}
	for r := range readings {
		if r.Vital == 0 {
			fmt.Fprintf(out, "\r\n%s,%s", r.mrn(), e.at(r).Format(time.RFC3339))
		}
		fmt.Fprint(out, ",", r.value())
	}
}

// FlatJSON has an object on each line, as a dry run prints.
func FlatJSON(e Export, out io.Writer, readings iter.Seq[Reading]) {
	for r := range readings {
		v := vitals[r.Vital]
		fmt.Fprintf(out, `{"patient":%q,"effective_at":%q,"measure":%q,"value":%s,"unit":%q}`+"\n", r.mrn(), e.at(r).Format(time.RFC3339), v.name, r.value(), v.unit)
	}
}

// FHIR is NDJSON of Observations.
func FHIR(e Export, out io.Writer, readings iter.Seq[Reading]) {
	const observation = `{"resourceType":"Observation","id":"%d-%d-%d","status":"final","subject":{"identifier":{"value":%q}},"effectiveDateTime":%q,` +
		`"code":{"coding":[{"system":"http://loinc.org","code":%q}]},"valueQuantity":{"value":%s,"unit":%q}}` + "\n"
	for r := range readings {
		v := vitals[r.Vital]
		fmt.Fprintf(out, observation, r.Stay, r.Set, r.Vital, r.mrn(), e.at(r).Format(time.RFC3339), v.loinc, r.value(), v.unit)
	}
}

// HL7 has a message for each set, under an order of its own.
func HL7(e Export, out io.Writer, readings iter.Seq[Reading]) {
	for r := range readings {
		if r.Vital == 0 {
			fmt.Fprintf(out, "MSH|^~\\&|WARD|SYNTHETIC|||%[1]s||ORU^R01|%[2]d-%[3]d|P|2.5.1\rPID|1||%[4]s\rOBR|1||%[2]d-%[3]d|8716-3^^LN|||%[1]s\r",
				e.at(r).Format("20060102150405-0700"), r.Stay, r.Set, r.mrn())
		}
		v := vitals[r.Vital]
		fmt.Fprintf(out, "OBX|%d|NM|%s^^LN||%s|%s|||||F\r", r.Vital+1, v.loinc, r.value(), v.unit)
	}
}

// Write puts the readings into files of a number of readings each, and returns their paths.
func (e Export) Write(t testing.TB, format Format, readings iter.Seq[Reading], perFile int) (paths []string) {
	t.Helper()
	folder := t.TempDir()
	next, stop := iter.Pull(readings)
	defer stop()
	for left := e.Readings(); left > 0; left -= perFile {
		file, err := os.CreateTemp(folder, "")
		require.NoError(t, err)
		out := bufio.NewWriter(file)
		format(e, out, func(yield func(Reading) bool) {
			for range min(left, perFile) {
				if reading, _ := next(); !yield(reading) {
					return
				}
			}
		})
		require.NoError(t, out.Flush())
		require.NoError(t, file.Close())
		paths = append(paths, file.Name())
	}
	return paths
}
