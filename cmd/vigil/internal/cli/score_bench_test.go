//go:build linux

package cli_test

import (
	"compress/gzip"
	"fmt"
	"io"
	"iter"
	"os"
	"os/exec"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/vigil-health/vigil/cmd/vigil/internal/cli"
	"github.com/vigil-health/vigil/internal/testkit/exporttest"
)

// asVigil makes the test binary act as the command, so that its peak memory is its own.
const asVigil = "VIGIL_TEST_AS_COMMAND"

func TestMain(m *testing.M) {
	if os.Getenv(asVigil) != "" {
		os.Exit(cli.Main(os.Args[1:]))
	}
	os.Exit(m.Run())
}

// shape is one way in which an export may come.
type shape struct {
	name   string
	format exporttest.Format
	order  func(exporttest.Export) iter.Seq[exporttest.Reading]
	// sets is the length of each stay. With 0, one stay has all the readings.
	sets int
	// setsPerFile keeps each file within the limit. With 0, there is one file.
	setsPerFile int
	piped       bool
	flags       []string
}

var (
	byPatient = exporttest.Export.ByPatient
	byTime    = exporttest.Export.ByTime
	shuffled  = exporttest.Export.Shuffled

	shapes = []shape{
		{name: "file_per_stay", format: exporttest.Wide, order: byPatient, sets: 60, setsPerFile: 60},
		{name: "wide_by_patient", format: exporttest.Wide, order: byPatient, sets: 60},
		{name: "wide_alerts", format: exporttest.Wide, order: byPatient, sets: 60, flags: []string{"--alerts"}},
		{name: "long_by_patient", format: exporttest.Long, order: byPatient, sets: 60},
		{name: "long_by_time", format: exporttest.Long, order: byTime, sets: 60},
		{name: "long_shuffled", format: exporttest.Long, order: shuffled, sets: 60},
		{name: "long_gzip", format: gzipped(exporttest.Long), order: byTime, sets: 60},
		{name: "long_piped", format: exporttest.Long, order: byTime, sets: 60, piped: true},
		{name: "one_stay", format: exporttest.Wide, order: byPatient},
		{name: "one_stay_alerts", format: exporttest.Wide, order: byPatient, flags: []string{"--alerts"}},
		{name: "one_stay_shuffled", format: exporttest.Long, order: shuffled},
		{name: "flat_json", format: exporttest.FlatJSON, order: byTime, sets: 60, setsPerFile: 100_000},
		{name: "fhir_ndjson", format: exporttest.FHIR, order: byTime, sets: 60, setsPerFile: 100_000},
		{name: "hl7", format: exporttest.HL7, order: byTime, sets: 60, setsPerFile: 100_000},
	}
)

func gzipped(format exporttest.Format) exporttest.Format {
	return func(e exporttest.Export, out io.Writer, readings iter.Seq[exporttest.Reading]) {
		packer, _ := gzip.NewWriterLevel(out, gzip.BestSpeed) // the level is valid
		format(e, packer, readings)
		_ = packer.Close() // the file's own writer keeps any failure
	}
}

func (s shape) write(t testing.TB, readings int) (exporttest.Export, []string) {
	sets := readings / exporttest.SetSize
	export := exporttest.Export{Stays: 1, Sets: sets, Every: time.Minute}
	if s.sets > 0 {
		export = exporttest.Export{Stays: sets / s.sets, Sets: s.sets, Every: time.Hour}
	}
	perFile := export.Readings()
	if s.setsPerFile > 0 {
		perFile = s.setsPerFile * exporttest.SetSize
	}
	return export, export.Write(t, s.format, s.order(export), perFile)
}

// score runs the command.
func (s shape) score(t testing.TB, paths []string, out io.Writer) *os.ProcessState {
	command := exec.CommandContext(t.Context(), os.Args[0], append([]string{"score"}, s.flags...)...)
	command.Env = append(os.Environ(), asVigil+"=1")
	if s.piped {
		file, err := os.Open(paths[0])
		require.NoError(t, err)
		defer file.Close()
		command.Stdin = io.MultiReader(file) // hides that it is a file, so the command gets a pipe
		paths = []string{"-"}
	}
	command.Args = append(command.Args, paths...)
	var said strings.Builder
	command.Stdout = out
	command.Stderr = &said
	require.NoError(t, command.Run(), &said)
	return command.ProcessState
}

// BenchmarkScore runs vigil score on each shape, at a small size and at the limit.
func BenchmarkScore(b *testing.B) {
	for _, readings := range []int{50_000, 500_000, 5_000_000} {
		for _, shape := range shapes {
			b.Run(fmt.Sprintf("%d/%s", readings, shape.name), func(b *testing.B) {
				export, paths := shape.write(b, readings)
				var peakKilobytes int64
				var processor time.Duration
				for b.Loop() {
					ended := shape.score(b, paths, io.Discard)
					peakKilobytes = max(peakKilobytes, ended.SysUsage().(*syscall.Rusage).Maxrss)
					processor += ended.UserTime() + ended.SystemTime()
				}
				scored := float64(b.N * export.Readings())
				b.ReportMetric(scored/b.Elapsed().Seconds(), "readings/s")
				b.ReportMetric(scored/processor.Seconds(), "readings/cpu-s")
				b.ReportMetric(float64(peakKilobytes)/1024, "peak-MB")
			})
		}
	}
}
