package fhir_test

import (
	"bufio"
	"compress/gzip"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/vigil-health/vigil/internal/clinical"
	"github.com/vigil-health/vigil/internal/format/fhir"
	"github.com/vigil-health/vigil/internal/format/terminology"
	"github.com/vigil-health/vigil/internal/testkit/testenv"
)

// readings gives "measure value@time" for each report, in canonical units and to two places.
func readings(t *testing.T, items []fhir.Item) []string {
	t.Helper()
	var all []string
	for _, item := range items {
		if item.Result == nil {
			continue
		}
		for _, report := range item.Result.Readings {
			reading, err := clinical.Normalize(report)
			if err != nil {
				t.Fatal(err)
			}
			when := reading.At.Format(time.RFC3339)
			if report.DayOnly {
				when = reading.At.Format(time.DateOnly)
			}
			reading.Value.Number = reading.Value.Number.Round(2)
			all = append(all, fmt.Sprintf("%s %s%s@%s", reading.Measure, reading.Comparator, reading.Value, when))
		}
	}
	slices.Sort(all)
	return all
}

func at(when string, values ...string) []string {
	for i := range values {
		values[i] += "@" + when
	}
	return values
}

func TestPublicSamples(t *testing.T) {
	want := map[string][]string{
		"r4-bloodpressure":              at("2012-09-17", "systolic_bp 107", "diastolic_bp 60"),
		"r4-bloodpressure-dar":          at("2012-09-17", "systolic_bp 107", "diastolic_bp not_measurable"),
		"r4-bloodpressure-cancel":       nil,
		"r4-mbp":                        at("1999-07-02", "map 80"),
		"r4-heart-rate":                 at("1999-07-02", "heart_rate 44"),
		"r4-respiratory-rate":           at("1999-07-02", "respiratory_rate 26"),
		"r4-body-temperature":           at("1999-07-02", "temperature 36.5"),
		"r4-satO2":                      at("2014-12-05T08:30:10Z", "spo2 95"),
		"r4-glasgow":                    at("2014-12-11T04:44:16Z", "gcs_total 13", "gcs_eye 4", "gcs_verbal 4", "gcs_motor 5"),
		"r4-glasgow-qa":                 at("2014-12-11T04:44:16Z", "gcs_total 13"),
		"r4-vitals-panel":               nil,
		"r4-f202-temperature":           nil,
		"r4-f204-creatinine":            at("2013-04-04T13:34:00Z", "creatinine 1.38"),
		"uscore-satO2-fiO2":             at("2014-12-05T08:30:10Z", "spo2 95", "oxygen_flow 6"),
		"uscore-cbc-platelets":          at("2005-07-05", "platelets 200"),
		"uscore-serum-creatinine":       at("2005-07-05", "creatinine 1"),
		"uscore-average-blood-pressure": nil,
		"synthea-transaction": slices.Concat(
			at("2012-09-10T15:29:24Z", "systolic_bp 106.68", "diastolic_bp 71.58", "platelets 151.41"),
			at("2015-09-14T15:29:24Z", "systolic_bp 134.46", "diastolic_bp 78.72"),
			at("2018-09-17T15:29:24Z", "systolic_bp 122.46", "diastolic_bp 86.93", "platelets 305.99"),
			// Also in the file, and among Vigil's measures.
			at("2012-09-10T15:29:24Z", "pain 0.98", "weight 77.97", "wbc 4.74", "haemoglobin 13.26"),
			at("2015-09-14T15:29:24Z", "pain 3.93", "weight 81.7"),
			at("2018-09-17T15:29:24Z", "pain 2.72", "weight 86.83", "wbc 8.81", "haemoglobin 15.47"),
		),
	}
	decoder := fhir.Decoder{Mapped: func(code terminology.Code) (terminology.Mapping, bool) {
		return terminology.Mapping{Measure: clinical.Creatinine}, code.Code == "20005"
	}}
	paths, _ := filepath.Glob(filepath.Join(testenv.Data(t, "interop", "fhir"), "*.json"))
	if len(paths) != len(want) {
		t.Fatalf("found %d samples, want %d", len(paths), len(want))
	}
	for _, path := range paths {
		name := strings.TrimSuffix(filepath.Base(path), ".json")
		data, err := os.ReadFile(path)
		if err != nil {
			t.Fatal(err)
		}
		items, err := decoder.Decode(data)
		if got := readings(t, items); err != nil || !slices.Equal(got, slices.Sorted(slices.Values(want[name]))) {
			t.Errorf("%s gives %q (%v), want %q", name, got, err, want[name])
		}
		for _, item := range items {
			if slices.ContainsFunc(item.Skipped, func(s fhir.Skip) bool { return s.Reason == fhir.Unreadable }) {
				t.Errorf("%s: %v", name, item.Skipped)
			}
		}
	}
}

func TestEveryResourceOfARealExportIsAccountedFor(t *testing.T) {
	paths, _ := filepath.Glob(filepath.Join(testenv.Data(t, "data", "mimic-iv-fhir-demo"), "*.ndjson.gz"))
	got := map[string]int{}
	for _, path := range paths {
		file, err := os.Open(path)
		if err != nil {
			t.Fatal(err)
		}
		t.Cleanup(func() { _ = file.Close() })
		unzipped, err := gzip.NewReader(file)
		if err != nil {
			t.Fatal(err)
		}
		for lines := bufio.NewScanner(unzipped); lines.Scan(); {
			items, err := fhir.Decoder{}.Decode(lines.Bytes())
			if err != nil {
				t.Fatal(err)
			}
			switch item := items[0]; {
			case item.Person != nil, item.Stay != nil, item.Result != nil && len(item.Result.Readings) > 0:
				got[string(item.ResourceType)]++
			default:
				got[string(item.Skipped[0].Reason)]++
			}
		}
	}
	want := map[string]int{
		"Patient": 100, "Encounter": 275 + 222 + 140, "Observation": 6300 - 764,
		string(fhir.NoValue): 764, string(fhir.UnmappedCode): 2742, string(fhir.OtherType): 31 + 1,
	}
	if !maps.Equal(got, want) {
		t.Errorf("got %v, want %v", got, want)
	}
}
