package terminology

import (
	"cmp"
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strings"
	"time"

	"github.com/vigil-health/vigil/internal/clinical"
	"github.com/vigil-health/vigil/internal/clinical/treatment"
)

// Administration is all that a sender says of a drug or a fluid that was to be given.
type Administration struct {
	Outcome treatment.Outcome
	Drug    Concept
	// Components are those of a mixture. HasAdditive says that a fluid only carries another drug.
	Components  []Concept
	HasAdditive bool
	Route       Concept
	// Manner is the form and the method, and Notes are free text.
	Manner, Notes Concept
	Amount, Rate  Quantity
	Start, End    time.Time
	// IsFollowUp says that it is about a bag that was hung earlier, whose volume it may repeat.
	IsFollowUp bool
}

// Quantity is a number as it was written, with its unit's code and words.
type Quantity struct {
	Value string
	Unit  []string
	// Per is the time over which it runs, where the unit has none.
	Per time.Duration
}

// Routes are from HL7's table 0162 and version 3, SNOMED CT and the NCI Thesaurus, or in words.
var (
	intravenousRoutes = strings.Fields(`iv ivp ivpb ivb ivi ivd ivc ivci ivinj ivinjbol ivpush ivdrip ivpump intravenous intravenously
		intraosseous iossc iossinj 47625008 255560000 417255000 c38276`)
	// otherRoutes are only the common ones, which no operator need be asked about.
	otherRoutes = strings.Fields(`po oral orally mouth im intramuscular sc sq subcutaneous sl pr rectal ng tp top topical op ophthalmic eye ot otic ns nasal
		ih inh inhalation neb td 26643006 78421000 34206005 6064005 54485002 447694001`)
	// notSystemic words outrank a route, which senders fill in by default.
	notSystemic = strings.Fields(`flush flushes ivflush lock irrigation ophthalmic eye ear otic drops cream ointment gel topical nasal inhalation nebuliser
		nebulizer tablet tablets capsule capsules suppository intrathecal intravitreal intraperitoneal placebo`)
	injectedForms = strings.Fields(`injection injectable inj`)
	infusedForms  = strings.Fields(`infusion intravenous iv ivpb`)
	maintenance   = []string{"maintenance", "kvo", "tko", "keep vein open"}
	// notTreatment words name an order that has a drug's name, and gives none or next to none.
	notTreatment  = []string{"test dose", "skin test", "placeholder", "trough", "desensitization", "desensitisation"}
	namesAdditive = regexp.MustCompile(`(?i)\bkcl\b|\bwith\b|\bw/|\+|0[.,]9 ?%.*potassium`)
	// notIsotonic catches the strengths and mixtures that an ingredient's code, or ATC's, does not tell apart.
	notIsotonic = regexp.MustCompile(`(?i)hyp(er|o)tonic|half|dextrose|glucose|\bd(5|10)|(^|[^\d.,])(0[.,](18|2\d*|3\d*|45)|[1-9]\d*([.,]\d+)?) ?%|\b(4\.5|30|50) mg/ml`)
)

// Administered makes a row of an administration. The caller says which version of what it is.
func (s *TreatmentCodes) Administered(sent Administration) TreatmentRow {
	var row TreatmentRow
	named, meaning := s.drugIn(sent)
	row.Item = sent.Drug.item()
	if row.Item == "" && len(sent.Components) > 0 {
		row.Item = sent.Components[0].item()
	}
	row.Name = named.Name()
	row.Kind = meaning.kind
	row.Outcome = sent.Outcome
	row.At = sent.Start.UTC()
	if sent.End.After(sent.Start) {
		row.EndedAt = sent.End.UTC()
	}
	described := slices.Concat(sent.Drug, sent.Manner)
	if len(sent.Route) == 0 || row.Kind == treatment.Crystalloid {
		described = append(described, sent.Notes...) // for an antibiotic they may well speak of an ear, or of a flush afterwards
	}
	row.Route = s.routeOf(sent.Route, described, meaning)
	row.IsMaintenance = described.mentions(maintenance)
	row.measure(sent)

	isKnownRoute := row.Route == treatment.Intravenous || sent.Route.mentions(otherRoutes) || described.mentions(notSystemic)
	switch {
	case row.Kind == "" && !sent.Drug.isIn(s.Never):
		row.noteUnlisted(sent.Drug)
	case row.Kind != "" && !isKnownRoute:
		row.noteUnlisted(sent.Route)
	}
	if row.Kind == treatment.Crystalloid && !s.isPlainFluid(sent) {
		row.Kind = ""
		row.Remark = "it is no plain isotonic fluid"
	}
	if row.Kind == treatment.Crystalloid && sent.IsFollowUp {
		row.Kind = ""
		row.Remark = "it is about a bag that was hung earlier"
	}
	if row.Kind != "" && sent.Drug.mentions(notTreatment) {
		row.Kind = ""
		row.Remark = "its name says that it is no full dose"
	}
	return row
}

func (s *TreatmentCodes) isPlainFluid(sent Administration) bool {
	isNamedOtherwise := slices.ContainsFunc(sent.Drug, func(term Term) bool {
		return notIsotonic.MatchString(term.Name) || namesAdditive.MatchString(term.Name)
	})
	return !sent.HasAdditive && (!isNamedOtherwise || sent.Drug.isIn(s.Crystalloid))
}

// drugIn prefers a drug in a mixture to the fluid that carries it.
func (s *TreatmentCodes) drugIn(sent Administration) (Concept, drug) {
	whole := s.drugOf(sent.Drug)
	if sent.Drug.isIn(s.Never) || whole.kind != "" && whole.kind != treatment.Crystalloid {
		return sent.Drug, whole
	}
	for _, component := range sent.Components {
		part := s.drugOf(component)
		isAllThereIs := len(sent.Drug) == 0 && len(sent.Components) == 1
		if isAllThereIs || part.kind != "" && part.kind != treatment.Crystalloid {
			return component, part
		}
	}
	return sent.Drug, whole
}

func (s *TreatmentCodes) drugOf(concept Concept) drug {
	var standard drug
	for _, term := range concept {
		if found := standardDrug(term); found.kind != "" {
			standard = found
			break
		}
	}
	switch {
	case concept.isIn(s.Never):
		return drug{}
	case concept.isIn(s.Antibiotic):
		standard.kind = treatment.Antibiotic
	case concept.isIn(s.Vasopressor):
		standard.kind = treatment.Vasopressor
	case concept.isIn(s.Crystalloid):
		standard.kind = treatment.Crystalloid
	}
	return standard
}

func (s *TreatmentCodes) routeOf(route, described Concept, meaning drug) treatment.Route {
	switch {
	case described.mentions(notSystemic), route.mentions(notSystemic):
		return treatment.OtherRoute
	case route.isIn(s.Intravenous), route.mentions(intravenousRoutes) && !route.mentions(otherRoutes):
		return treatment.Intravenous
	case len(route) > 0, described.mentions([]string{"po", "oral", "im", "intramuscular", "subcutaneous"}):
		return treatment.OtherRoute
	case meaning.isInjected, described.mentions(infusedForms):
		return treatment.Intravenous
	case described.mentions(injectedForms) && meaning.kind != treatment.Vasopressor: // adrenaline is mostly injected into a muscle
		return treatment.Intravenous
	default:
		return ""
	}
}

// measure works out the volume and the rate. A rate alone gives a volume only with an end.
func (r *TreatmentRow) measure(sent Administration) {
	const mostMillilitres, mostPerKilogram = 10000, 150
	amount := sent.Amount.read()
	rate := sent.Rate.read()
	if amount.per > 0 {
		rate = amount
	}
	r.IsInfusion = rate.isGiven
	if rate.per > 0 {
		r.HourlyRate = rate.volume.Times(1 / rate.per.Hours())
	}
	isOnlyRate := !amount.isGiven || amount.per > 0
	switch {
	case isOnlyRate && !r.EndedAt.IsZero():
		r.Volume = r.HourlyRate.Times(r.EndedAt.Sub(r.At).Hours())
	case !isOnlyRate, sent.Amount.Per > 0:
		r.Volume = amount.volume
	}
	isNothing := amount.isNothing || !amount.isGiven && rate.isNothing
	if isNothing && r.Outcome == treatment.TookPlace {
		r.Outcome = treatment.Interrupted
	}
	if r.Kind != treatment.Crystalloid || r.Outcome != treatment.TookPlace {
		return
	}
	switch {
	case r.Volume.Amount > mostMillilitres, r.Volume.PerKg && r.Volume.Amount > mostPerKilogram:
		r.Obstruct(errors.New("the volume is more than anyone is given"))
	case sent.Amount.Value != "" && amount.volume.Amount == 0:
		r.Obstruct(fmt.Errorf("%.60q is not a volume, such as 500 mL", sent.Amount.Value+" "+strings.Join(sent.Amount.Unit, " ")))
	}
}

// measured is what can be made of a Quantity.
type measured struct {
	isGiven, isNothing bool
	// volume is zero for a unit that is none.
	volume treatment.Volume
	per    time.Duration
}

var (
	millilitres = map[string]float64{
		"ml": 1, "cc": 1, "cm3": 1, "millilitre": 1, "milliliter": 1, "258773002": 1,
		"dl": 100, "l": 1000, "litre": 1000, "liter": 1000, "258770004": 1000,
	}
	durations = map[string]time.Duration{
		"min": time.Minute, "minute": time.Minute, "h": time.Hour, "hr": time.Hour, "hour": time.Hour, "d": 24 * time.Hour, "day": 24 * time.Hour,
	}
)

// Duration is zero for a quantity that is none. One with a unit and no number is one of that unit.
func (q Quantity) Duration() time.Duration {
	number, err := clinical.ParseNumber(cmp.Or(q.Value, "1"))
	for _, unit := range q.Unit {
		if length := durations[strings.TrimSuffix(strings.ToLower(unit), "s")]; length > 0 && err == nil {
			return time.Duration(min(max(number.InexactFloat64(), 0), 1e5) * float64(length))
		}
	}
	return 0
}

func (q Quantity) read() measured {
	number, err := clinical.ParseNumber(strings.TrimSpace(q.Value))
	if err != nil {
		return measured{}
	}
	found := measured{isGiven: true, isNothing: !number.IsPositive(), per: q.Per}
	for _, unit := range q.Unit {
		// Whatever follows the first word divides it, as in mL/kg/h, or UCUM's mL.kg-1.
		words := slices.Collect(wordsOf(unit))
		for i, word := range words {
			word = strings.TrimSuffix(word, "s")
			switch {
			case i == 0 && millilitres[word] > 0 && !found.isNothing:
				found.volume.Amount = number.InexactFloat64() * millilitres[word]
			case i > 0 && (word == "kg" || word == "kilogram"):
				found.volume.PerKg = true
			case i > 0 && durations[word] > 0:
				found.per = durations[word]
			}
		}
		if found.volume.Amount > 0 {
			break
		}
	}
	return found
}
