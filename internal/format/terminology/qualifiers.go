package terminology

import (
	"fmt"
	"iter"
	"regexp"
	"slices"
	"strings"
	"unicode"

	"github.com/vigil-health/vigil/internal/clinical"
)

// Fit is what a qualifier, such as a specimen or a posture, says of a value.
type Fit int

// The fits.
const (
	// Own leaves the value the patient's own measure.
	Own Fit = iota
	// Doubtful is a qualifier that is not understood.
	Doubtful
	// Other makes the value that of another specimen, subject or purpose.
	Other
)

// The words are in lower case. Among them are the codes of HL7's tables 0070 and 0487, and SNOMED CT's for specimens.
const (
	fillers = `in of or and the on at by from with value level result measured observed actual current patient maternal mother`
	// notMeasured are about what was wanted, expected or once so, or about someone else.
	notMeasured = `target goal alarm alarms limit limits threshold predicted ideal desired baseline usual previous prior home donor ` + fetal
	fetal       = `fetal foetal fetus foetus fhr 83418008 55460000`
	settings    = `set setting settings preset`

	anyBlood = `blood bld b whole wb serum ser s plasma plas p ppp edta heparin heparinised heparinized lithium citrate citrated fluoride sst pst
		specimen sample tube gel line arterial artery art blda abg gas poc poct bedside meter glucometer lab laboratory
		unknown unk not specified unspecified total count automated auto calculated random fasting repeat clotted serpl picc ise i stat istat enzymatic jaffe idms
		119297000 119364003 119361006 122552005 258580003`
	venousBlood    = `venous ven vein bldv vbg venipuncture venepuncture mixed central peripheral svo2 scvo2 122555007`
	capillaryBlood = `capillary cap bldc cbg bm finger fingerstick fingerprick heel heelstick stick prick 122554006`
	// bedsideAnalysers give calcium only as the ionised part.
	bedsideAnalysers = `abg vbg cbg gas poc poct bedside meter i stat istat ise`

	postures = `standing sitting seated lying supine prone erect upright postural orthostatic resting rest left right l r arm leg thigh calf ankle wrist`
	manners  = `manual manually monitor automatic auto automated counted spot bedside`
)

// specimenKinds have the words for each specimen that is not the patient's blood.
var specimenKinds = []string{
	`urine urinary ur urc urt urns urn 122575003 276833005 clearance excretion`,
	`csf cerebrospinal spinal 258450006`,
	`pleural plr 418564007`,
	`peritoneal prt ascitic ascites 168139001`,
	`stool stl faeces feces faecal fecal 119339001`,
	`cord bldco cbld umbilical umb 122556008`,
	`synovial snv joint`, `dialysate dialysis diaf effluent`, `drain drainage`, `sweat swt`, `saliva sal`, `gastric gast aspirate`,
	`amniotic amn`, `marrow mar`, `lavage bal`, `pericardial`, `vitreous`, `scalp`, `semen`, `sputum`, `bile`,
	anyFluid,
}

const anyFluid = `fluid flu 309051001`

var (
	otherSpecimens = strings.Join(specimenKinds, " ")
	inBlood        = strings.Join([]string{anyBlood, venousBlood, capillaryBlood}, " ")
)

// vocabulary has the words that leave a measure's value the patient's own, and those that do not.
type vocabulary map[string]Fit

func newVocabulary(own, other string) vocabulary {
	words := vocabulary{}
	for word := range strings.FieldsSeq(notMeasured + " " + settings + " " + other) {
		words[word] = Other
	}
	for word := range strings.FieldsSeq(fillers + " " + own) {
		words[word] = Own
	}
	return words
}

// without leaves some words in doubt.
func (v vocabulary) without(words string) vocabulary {
	for word := range strings.FieldsSeq(words) {
		delete(v, word)
	}
	return v
}

// ownVocabulary goes by the hospital's words for its measure, which may be of urine, of a fetus or of a setting.
// Vigil cannot know that another specimen is not the one meant, so that is in doubt, and its value is held.
func ownVocabulary(definition *clinical.Definition) vocabulary {
	named := slices.Collect(wordsOf(fmt.Sprint(definition.Measure, " ", definition.Label, definition.Names)))
	isNamed := func(word string) bool { return slices.Contains(named, word) }
	var own []string
	for _, kind := range specimenKinds {
		if slices.ContainsFunc(strings.Fields(kind), isNamed) {
			own = append(own, kind, anyFluid, "specimen sample random spot")
		}
	}
	switch {
	case !definition.Lab:
		own = append(own, manners, "total")
	case len(own) == 0:
		own = append(own, inBlood)
	}
	for _, kind := range []string{fetal, settings} {
		if slices.ContainsFunc(strings.Fields(kind), isNamed) {
			own = append(own, kind)
		}
	}
	return newVocabulary(strings.Join(slices.Concat(own, named), " "), "")
}

var vocabularies = clinical.Derive(func(catalogue *clinical.Catalogue) map[clinical.Measure]vocabulary {
	atBedside := postures + " " + manners
	arterial := newVocabulary(anyBlood, strings.Join([]string{otherSpecimens, venousBlood, capillaryBlood}, " "))
	pressure := newVocabulary(atBedside+` cuff nibp non invasive noninvasive arterial art line abp ibp radial brachial femoral palpated doppler`,
		`pulmonary pa pap wedge venous cvp intracranial icp airway perfusion ventricular`)
	therapy := newVocabulary(settings+" "+manners+" delivered inspired", "expired tidal")
	urine := newVocabulary(`catheter foley idc void voided volume output hourly nephrostomy urostomy suprapubic left right`, `residual irrigant`)
	all := map[clinical.Measure]vocabulary{
		clinical.PaO2: arterial, clinical.PaCO2: arterial, clinical.PH: arterial,
		clinical.SystolicBP: pressure, clinical.DiastolicBP: pressure, clinical.MAP: pressure,
		clinical.OnOxygen: therapy, clinical.OxygenFlow: therapy, clinical.FiO2: therapy, clinical.OxygenDevice: therapy,
		clinical.UrineOutput: urine, clinical.UrineOutput24h: urine,
		clinical.Bilirubin:   newVocabulary(inBlood, otherSpecimens+" direct indirect conjugated unconjugated"),
		clinical.Haemoglobin: newVocabulary(inBlood, otherSpecimens+" a1c a2 free glycated glycosylated corpuscular reticulocyte"),
		clinical.Calcium:     newVocabulary(inBlood, otherSpecimens+" ionised ionized ion free ica ratio").without(bedsideAnalysers),
		clinical.Magnesium:   newVocabulary(inBlood, otherSpecimens+" ionised ionized ion free rbc erythrocyte erythrocytes"),
		clinical.Neutrophils: newVocabulary(inBlood+" absolute abs manual", otherSpecimens+" percent percentage pct relative band bands immature"),
		// The first of a series of troponins is called the baseline.
		clinical.Troponin:    newVocabulary(inBlood+" t hs high sensitivity sensitive cardiac baseline detection limit", otherSpecimens+" delta change"),
		clinical.CRP:         newVocabulary(inBlood+" hs high sensitivity sensitive quantitative", otherSpecimens),
		clinical.PainScore:   newVocabulary(manners+" score scale numeric verbal nrs faces reported rest resting movement", "acceptable tolerable"),
		clinical.FluidIntake: newVocabulary(manners+" total oral po iv intravenous enteral tube volume", "restriction"),
		clinical.Creatinine:  newVocabulary(inBlood, otherSpecimens+" ratio kinase"),
		clinical.Lactate:     newVocabulary(inBlood, otherSpecimens+" dehydrogenase"),
		clinical.HeartRate: newVocabulary(atBedside+" ecg ekg apical radial brachial carotid palpated oximeter oximetry pleth regular reg irregular irreg af paced",
			"pacemaker pacer"),
		clinical.RespiratoryRate: newVocabulary(atBedside+" total impedance", "spontaneous spont mandatory backup"),
		clinical.SpO2: newVocabulary(atBedside+" pulse ox oximeter oximetry finger hand ear forehead toe foot peripheral pre post ductal preductal postductal",
			"venous ven bldv vbg svo2 scvo2 122555007 cerebral regional cord"),
		clinical.Temperature: newVocabulary(manners+" "+coreSites+" axillary axilla ax temporal artery forehead infrared digital foley urinary catheter left right",
			"skin 39937001 toe peripheral ambient room incubator isolette warmer humidifier airway water blanket injectate dialysate"),
		clinical.Weight:          newVocabulary("standing sitting bed chair scale admission daily stated estimated", "birth dry gain loss change"),
		clinical.CapillaryRefill: newVocabulary("central sternal peripheral finger left right", ""),
	}
	plainLab := newVocabulary(inBlood, otherSpecimens)
	plain := newVocabulary(manners+" total", "")
	for _, definition := range catalogue.Measures() {
		switch {
		case all[definition.Measure] != nil:
		case definition.Own:
			all[definition.Measure] = ownVocabulary(definition)
		case definition.Lab:
			all[definition.Measure] = plainLab
		default:
			all[definition.Measure] = plain
		}
	}
	return all
})

const coreSites = `core body oral orally mouth rectal rectum tympanic ear bladder oesophageal esophageal nasopharyngeal blood`

func wordsOf(text string) iter.Seq[string] {
	return strings.FieldsFuncSeq(strings.ToLower(text), func(char rune) bool { return !unicode.IsLetter(char) && !unicode.IsDigit(char) })
}

// FitOf judges a qualifier such as "standing" or "urine". It is Own only if every word is understood.
func FitOf(measure clinical.Measure, qualifier string) Fit {
	fit := Own
	for word := range wordsOf(qualifier) {
		found, isKnown := vocabularies()[measure][word]
		if !isKnown {
			found = Doubtful
		}
		fit = max(fit, found)
	}
	return fit
}

// harmless are phrases in which a word that could disown a value is about something else: a round, a place or the patient's range.
var harmless = regexp.MustCompile(`(?i)\b((observations?|obs|vitals|signs?|full|butterfly|collection) set|room (air|\d+)|` +
	`(emergency|operating|recovery|waiting|treatment|side|delivery) room|fluids? *(and|&|balance)|` +
	`(target|goal)( range)?:? *\d+ ?%? ?(-|–|to) ?\d+)`)

// NamesAnother reports whether free text makes a value that of another specimen, subject or purpose.
func NamesAnother(measure clinical.Measure, text string) bool {
	_, isOther := otherWord(measure, []string{text})
	return isOther
}

// otherWord finds a word, in free text, that makes a value no measure of the patient's own.
func otherWord(measure clinical.Measure, texts []string) (string, bool) {
	for _, text := range texts {
		if FitOf(measure, text) != Other { // which spares most texts the pattern
			continue
		}
		for word := range wordsOf(harmless.ReplaceAllString(text, " ")) {
			if vocabularies()[measure][word] == Other {
				return word, true
			}
		}
	}
	return "", false
}

func namesCoreSite(texts []string) bool {
	sites := strings.Fields(coreSites)
	for _, text := range texts {
		for word := range wordsOf(text) {
			if slices.Contains(sites, word) {
				return true
			}
		}
	}
	return false
}

// Specimen is a sample's type, in each of the codes and words that its sender gave. None of them is empty.
type Specimen []string

// NewSpecimen is nil if all the forms are empty.
func NewSpecimen(forms ...string) Specimen {
	var specimen Specimen
	for _, form := range forms {
		if form != "" {
			specimen = append(specimen, form)
		}
	}
	return specimen
}

// Fit needs only one form to be understood, since the others may be the sender's own codes.
// A bedside measure comes from no specimen, so one that is sent with it counts only if it speaks against it.
func (s Specimen) Fit(measure clinical.Measure) Fit {
	if _, isOther := otherWord(measure, s); isOther {
		return Other
	}
	isUnderstood := func(form string) bool { return FitOf(measure, form) == Own }
	if len(s) == 0 || !measure.Definition().Lab || slices.ContainsFunc(s, isUnderstood) {
		return Own
	}
	return Doubtful
}
