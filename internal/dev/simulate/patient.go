// Package simulate runs a ward of synthetic patients, some of whom deteriorate.
package simulate

import (
	"fmt"
	"math"
	"math/rand/v2"
	"slices"
	"strconv"
	"time"

	"github.com/vigil-health/vigil/internal/clinical"
)

// Course is what happens to a patient.
type Course string

// The courses.
const (
	Stable             Course = "stable"
	Sepsis             Course = "sepsis"
	Bleeding           Course = "bleeding"
	RespiratoryFailure Course = "respiratory failure"
	HeadInjury         Course = "head injury"
)

// courses repeat along the beds, so that even a small ward has each illness, and most patients are well.
var courses = []Course{Sepsis, Stable, Stable, Bleeding, Stable, Stable, RespiratoryFailure, Stable, Stable, HeadInjury, Stable, Stable}

// Kind is the sort of patient, which decides what is normal and which score applies.
type Kind int

// The kinds.
const (
	Adult Kind = iota
	Child
	Pregnant
)

// kinds follow the courses, so that a small ward has a child who falls ill and a pregnant patient who does not.
var kinds = map[int]Kind{2: Pregnant, 6: Child, 8: Child}

// sign is a measure's healthy value, and how much it varies between and within patients.
type sign struct {
	measure       clinical.Measure
	usual, spread float64
	places        int
}

var (
	vitalSigns = []sign{
		{clinical.RespiratoryRate, 16, 1.5, 0},
		{clinical.SpO2, 97.5, 1, 0},
		{clinical.SystolicBP, 126, 7, 0},
		{clinical.DiastolicBP, 76, 5, 0},
		{clinical.HeartRate, 74, 7, 0},
		{clinical.Temperature, 36.9, 0.25, 1},
	}
	// The child is between 5 and 12 years old.
	childsVitalSigns = []sign{
		{clinical.RespiratoryRate, 22, 1, 0},
		{clinical.SpO2, 98, 1, 0},
		{clinical.SystolicBP, 100, 5, 0},
		{clinical.DiastolicBP, 62, 4, 0},
		{clinical.HeartRate, 98, 7, 0},
		{clinical.Temperature, 36.9, 0.25, 1},
	}
	pregnantVitalSigns = []sign{
		{clinical.RespiratoryRate, 17, 1.5, 0},
		{clinical.SpO2, 98, 1, 0},
		{clinical.SystolicBP, 118, 6, 0},
		{clinical.DiastolicBP, 73, 5, 0},
		{clinical.HeartRate, 86, 6, 0},
		{clinical.Temperature, 36.7, 0.2, 1},
	}
	vitalSignsOf = map[Kind][]sign{Adult: vitalSigns, Child: childsVitalSigns, Pregnant: pregnantVitalSigns}
	bloods       = []sign{
		{clinical.Lactate, 1.1, 0.2, 1},
		{clinical.Creatinine, 0.9, 0.05, 2},
		{clinical.Platelets, 260, 25, 0},
		{clinical.Bilirubin, 0.6, 0.1, 1},
		{clinical.WBC, 7.5, 1, 1},
		{clinical.Haemoglobin, 13.6, 0.4, 1},
	}
	// crises say how far each measure has moved when an illness is at its worst.
	crises = map[Course]map[clinical.Measure]float64{
		Sepsis: {
			clinical.RespiratoryRate: 12, clinical.SpO2: -5, clinical.SystolicBP: -40, clinical.DiastolicBP: -28, clinical.HeartRate: 52,
			clinical.Temperature: 2.4, clinical.Lactate: 3.4, clinical.Creatinine: 1.1, clinical.Platelets: -140, clinical.WBC: 12,
		},
		Bleeding: {
			clinical.RespiratoryRate: 7, clinical.SystolicBP: -44, clinical.DiastolicBP: -24, clinical.HeartRate: 56,
			clinical.Temperature: -0.7, clinical.Haemoglobin: -6, clinical.Lactate: 1.6,
		},
		RespiratoryFailure: {clinical.RespiratoryRate: 16, clinical.SpO2: -12, clinical.HeartRate: 40},
		HeadInjury:         {clinical.SystolicBP: 62, clinical.DiastolicBP: 20, clinical.HeartRate: -26, clinical.RespiratoryRate: -5},
	}
)

// The shape of an illness, in rounds.
const (
	worsening, atWorst, recovering = 5, 20, 20
	// StayRounds is how long each patient stays before another takes the bed.
	StayRounds  = 120
	bloodsEvery = 6
)

// Patient is one synthetic stay. The same seed, bed, generation and year always give the same one.
type Patient struct {
	Course    Course
	Kind      Kind
	Name      string
	BirthDate time.Time
	// Onset is the round at which the illness starts.
	Onset int

	seed, stream uint64
}

// NewPatient makes the patient who is the generation'th in a bed. Both count from 0.
func NewPatient(seed uint64, bed, generation int, today time.Time) Patient {
	place := (bed + generation) % len(courses)
	stream := uint64(bed)<<40 | uint64(generation)<<16 //nolint:gosec // Neither is negative.
	patient := Patient{Course: courses[place], Kind: kinds[place], seed: seed, stream: stream}
	random := patient.random(0)
	patient.Name = fmt.Sprintf("Synthetic Patient %d-%d", bed+1, generation+1)
	year := 1935 + random.IntN(60)
	switch patient.Kind {
	case Child:
		year = today.Year() - 7 - random.IntN(4)
	case Pregnant:
		year = today.Year() - 24 - random.IntN(12)
	case Adult:
	}
	patient.BirthDate = time.Date(year, time.Month(1+random.IntN(12)), 1+random.IntN(28), 0, 0, 0, 0, time.UTC)
	// The first bed falls ill at once, so that a newcomer sees a page.
	patient.Onset = bed % 24 * 2
	return patient
}

func (p Patient) random(draw int) *rand.Rand {
	return rand.New(rand.NewPCG(p.seed, p.stream+uint64(draw))) //nolint:gosec // It must be repeatable.
}

// severity runs from 0, well, to 1, at worst.
func (p Patient) severity(round int) float64 {
	if p.Course == Stable {
		return 0
	}
	since := float64(round - p.Onset + 1)
	return max(0, min(since/worsening, 1, (worsening+atWorst+recovering-since)/recovering))
}

// Round is the patient's readings at one round of their stay, without a time.
func (p Patient) Round(round int) []clinical.RawReading {
	severity := p.severity(round)
	build := p.random(0) // the same at every round
	noise := p.random(round + 1)
	var rawReadings []clinical.RawReading
	add := func(measure clinical.Measure, value string) {
		rawReadings = append(rawReadings, clinical.RawReading{Measure: string(measure), Value: value, Unit: string(measure.Definition().Unit)})
	}
	signs := vitalSignsOf[p.Kind]
	if round%bloodsEvery == 0 {
		signs = slices.Concat(signs, bloods)
	}
	for _, s := range signs {
		value := s.usual + s.spread*(build.Float64()*2-1+noise.Float64()-0.5) + severity*crises[p.Course][s.measure]
		add(s.measure, strconv.FormatFloat(value, 'f', s.places, 64))
	}
	onOxygen := severity > 0.5 && (p.Course == RespiratoryFailure || p.Course == Sepsis)
	add(clinical.OnOxygen, strconv.FormatBool(onOxygen))
	if p.Kind == Child {
		distress := clinical.RespiratoryDistress.Definition().Choices
		add(clinical.RespiratoryDistress, string(distress[int(math.Round(severity*2))]))
		add(clinical.CapillaryRefill, "2")
		if onOxygen {
			add(clinical.OxygenDevice, string(clinical.NasalCannula))
			add(clinical.OxygenFlow, "2")
		}
	}

	consciousness := clinical.Alert
	if p.Course == HeadInjury {
		add(clinical.GCSEye, fmt.Sprint(4-math.Round(2*severity)))
		add(clinical.GCSVerbal, fmt.Sprint(5-math.Round(3*severity)))
		add(clinical.GCSMotor, fmt.Sprint(6-math.Round(2*severity)))
		consciousness = []clinical.Code{clinical.Alert, clinical.Confused, clinical.Voice, clinical.Pain}[int(math.Round(severity*3))]
	} else if p.Course == Sepsis && severity == 1 {
		consciousness = clinical.Confused
	}
	add(clinical.ACVPU, string(consciousness))
	return rawReadings
}
