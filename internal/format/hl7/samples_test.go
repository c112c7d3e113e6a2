package hl7_test

import (
	"cmp"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/vigil-health/vigil/internal/clinical"
	"github.com/vigil-health/vigil/internal/format/hl7"
	"github.com/vigil-health/vigil/internal/format/terminology"
	"github.com/vigil-health/vigil/internal/format/versions"
	"github.com/vigil-health/vigil/internal/testkit/testenv"
)

const stamp = "2006-01-02 15:04:05.9 -07:00"

// readings describes a message's results: canonical values, under each time as it changes.
func readings(t *testing.T, message hl7.Message) string {
	t.Helper()
	var words []string
	var last time.Time
	for _, patient := range message.Patients {
		patient.Results = slices.DeleteFunc(patient.Results, func(result hl7.Result) bool { return result.Value == "" })
		var all []clinical.Reading
		for _, result := range patient.Results {
			reading, err := clinical.Normalize(result.RawReading)
			require.True(t, err == nil || result.Version.Stage == versions.Withdrawn, err)
			all = append(all, reading)
		}
		clinical.FlagInvertedPressures(all)
		for i, result := range patient.Results {
			if !result.At.Equal(last) {
				last = result.At
				words = append(words, "["+result.At.Format(stamp)+"]")
			}
			value := all[i].Value
			value.Number = value.Number.Round(2)
			word := result.Measure + "=" + string(all[i].Comparator) + value.String()
			if result.Version.Stage == versions.Withdrawn {
				word = result.Measure + " withdrawn"
			} else if all[i].Flag != clinical.Unflagged {
				word += "(" + string(all[i].Flag) + ")"
			}
			words = append(words, word)
		}
	}
	return strings.Join(words, " ")
}

func people(message hl7.Message) string {
	times := message.TimesOf(cmp.Or(message.Patients[0].Visit, &hl7.Visit{}))
	at := cmp.Or(times.Occurred, times.Entered, times.Sent)
	if message.Event == hl7.Admit {
		at = cmp.Or(times.Began, at)
	}
	text := fmt.Sprintf("%s %s", message.Event, at.Format(stamp))
	for _, patient := range message.Patients {
		text += fmt.Sprintf("; %s/%s", patient.MRN, patient.Authority)
		if visit := patient.Visit; visit != nil {
			text += fmt.Sprintf(" visit %s at %s, %s", visit.Number, visit.Ward, visit.Bed)
		}
		if patient.Absorbs != nil {
			text += fmt.Sprintf(" absorbs %s/%s", patient.Absorbs.MRN, patient.Absorbs.Authority)
		}
	}
	return text
}

func TestPublicSamples(t *testing.T) {
	folder := testenv.Data(t, "interop", "hl7v2")
	const everyman = "; PATID1234/test1 visit 40007716 at HUH AE OMU, OMU B-Bed 03"
	// Local times are read in a zone that no sample uses, three hours west.
	samples := map[string]struct{ people, unmapped, mapped string }{
		"pcd01-icu-monitor":            {unmapped: "[2008-12-11 14:45:00 -03:00] heart_rate=60 map=92 systolic_bp=120 diastolic_bp=80 heart_rate=60"},
		"pcd01-nibp":                   {unmapped: "[2009-08-13 09:57:15 +00:00] systolic_bp=120 diastolic_bp=80 map=100"},
		"pcd01-oximeter":               {unmapped: "[2009-07-15 07:07:07 +00:00] spo2=80.5"},
		"pcd01-temperature-fahrenheit": {unmapped: "[2009-07-15 07:07:07 +00:00] temperature=37"},
		"pcd01-corrected-deleted":      {unmapped: "[2009-08-13 09:57:25 +05:00] systolic_bp=140 diastolic_bp withdrawn [2009-08-13 09:57:15 +05:00] map=100"},
		"simhospital-oru-vitals": {mapped: "[2020-05-08 13:06:45 -03:00] acvpu=A fio2=28 systolic_bp=85.8 oxygen_flow=5 spo2=70.53 " +
			"temperature=36.37 diastolic_bp=86.28(implausible) heart_rate=122.68"},
		"simhospital-oru-renal":    {mapped: "[2020-05-08 13:06:44 -03:00] creatinine=0.98"},
		"simhospital-oru-cbc":      {mapped: "[2020-05-08 13:06:47 -03:00] platelets=221.66"},
		"oru-cbc-nist":             {unmapped: "[2011-01-03 14:34:28 -08:00] wbc=105.6 platelets=210 neutrophils=58"},
		"oru-cbc-preliminary":      {mapped: "[2014-10-06 08:30:00 +07:00] platelets=221"},
		"oru-cbc-final":            {mapped: "[2014-10-06 08:30:00 +07:00] platelets=220"},
		"oru-sn-values":            {},
		"oru-five-encoding-chars":  {},
		"adt-a01-v23":              {people: "ADT^A01 2005-01-10 04:55:02 +07:00; 10006579/1 visit 40007716 at PREOP, 101-1"},
		"adt-a01-v28":              {people: "ADT^A01 2015-02-08 11:34:19 +01:10" + everyman},
		"adt-a02":                  {people: "ADT^A02 2021-08-17 15:19:43.4 +02:00" + everyman},
		"adt-a03":                  {people: "ADT^A03 2015-02-09 11:34:19 +01:10" + everyman},
		"adt-a08":                  {people: "ADT^A08 2021-08-17 15:19:43.4 +02:00" + everyman},
		"adt-a11":                  {people: "ADT^A11 2021-08-17 15:19:43.4 +02:00" + everyman},
		"adt-a13":                  {people: "ADT^A13 2021-08-17 15:19:43.4 +02:00" + everyman},
		"adt-a40-two-merges":       {people: "ADT^A40 2019-04-23 15:01:37 +02:15; 12345/BCBS absorbs 56789/BCBS; 145/BCBS absorbs 569/BCBS"},
		"simhospital-adt-a01":      {people: "ADT^A01 2020-05-08 13:06:43 -03:00; 2590157853/SIMULATOR MRN visit 6145914547062969032 at RenalWard, MainRoom-Bed 1"},
		"simhospital-adt-a34":      {people: "ADT^A34 2020-05-08 13:08:37 -03:00; 2777246431/SIMULATOR MRN absorbs 618454581/SIMULATOR MRN"},
		"adt-a01-other-delimiters": {people: "ADT^A01 2026-04-19 10:00:00 -03:00; MRN-CMD-001/HOSP"},
		"adt-a01-utf8":             {people: "ADT^A01 2025-01-01 00:00:00 -03:00; 123/HOSP"},
	}
	own := map[string]clinical.Measure{
		"tt-0005-01": clinical.ACVPU, "tt-0005-03": clinical.FiO2, "tt-0005-04": clinical.DiastolicBP, "tt-0005-05": clinical.SystolicBP,
		"tt-0005-06": clinical.SpO2, "tt-0005-07": clinical.HeartRate, "tt-0005-08": clinical.RespiratoryRate, "tt-0005-09": clinical.Temperature,
		"tt-0005-10": clinical.OxygenFlow, "tt-0003-01": clinical.Creatinine, "tt-0002-06": clinical.Platelets, "11125-2": clinical.Platelets,
	}
	files, err := filepath.Glob(filepath.Join(folder, "*.hl7"))
	require.NoError(t, err)
	require.Len(t, files, len(samples))

	decoded := map[string]hl7.Message{}
	for name, want := range samples {
		file, err := os.ReadFile(filepath.Join(folder, name+".hl7"))
		require.NoError(t, err)
		require.Len(t, hl7.Split(file), 1, name)
		decoder := hl7.Decoder{Settings: hl7.Settings{Zone: time.FixedZone("", -3*3600), AcceptTraining: true}}
		message, err := decoder.Decode(file)
		require.NoError(t, err, name)
		assert.Equal(t, want.unmapped, readings(t, message), name)
		if want.people != "" {
			assert.Equal(t, want.people, people(message), name)
		}
		if want.mapped != "" {
			decoder.Mapped = func(code terminology.Code) (terminology.Mapping, bool) {
				return terminology.Mapping{Measure: own[code.Code]}, own[code.Code] != ""
			}
			message, err = decoder.Decode(file)
			require.NoError(t, err, name)
			assert.Equal(t, want.mapped, readings(t, message), name)
		}
		decoded[name] = message
	}
	first := func(name string) hl7.Result { return decoded[name].Patients[0].Results[0] }
	assert.Equal(t, first("oru-cbc-preliminary").Series, first("oru-cbc-final").Series)
	assert.Equal(t, versions.Corrected, first("pcd01-corrected-deleted").Version.Stage)
	assert.Equal(t, clinical.Monitor, first("pcd01-icu-monitor").Source)
	assert.Equal(t, "Renée Zörb", decoded["adt-a01-utf8"].Patients[0].Name)
	assert.True(t, decoded["adt-a01-utf8"].Sent.DayOnly)
}
