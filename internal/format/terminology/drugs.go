package terminology

import (
	"slices"
	"strings"

	"github.com/vigil-health/vigil/internal/clinical/treatment"
)

// The systems that name drugs, besides SNOMED CT.
const (
	RxNorm System = "http://www.nlm.nih.gov/research/umls/rxnorm"
	ATC    System = "http://www.whocc.no/atc"
	NDC    System = "http://hl7.org/fhir/sid/ndc"
	DMD    System = "https://dmd.nhs.uk"
)

var drugSystems = map[string]System{
	"RXNORM": RxNorm, "RXN": RxNorm, "RXCUI": RxNorm, "URN:OID:2.16.840.1.113883.6.88": RxNorm,
	"ATC": ATC, "WC": ATC, "WHO-ATC": ATC, "URN:OID:2.16.840.1.113883.6.73": ATC,
	"HTTP://FHIR.DE/CODESYSTEM/BFARM/ATC": ATC, "HTTP://FHIR.DE/CODESYSTEM/DIMDI/ATC": ATC,
	"NDC": NDC, "URN:OID:2.16.840.1.113883.6.69": NDC,
	"2.16.840.1.113883.6.88": RxNorm, "2.16.840.1.113883.6.73": ATC, "2.16.840.1.113883.6.69": NDC,
	"DMD": DMD, "DM+D": DMD,
}

// The antimicrobials of appendix A of the CDC's Adult Sepsis Event toolkit, by the routes that count there.
// A combination is its ingredients in alphabetical order.
var (
	InjectedAntimicrobials = strings.Fields(`acyclovir amikacin amphotericin ampicillin/sulbactam anidulafungin avibactam/ceftazidime aztreonam caspofungin
		cefamandole cefazolin cefepime cefmetazole cefonicid cefoperazone cefotaxime cefotetan cefoxitin ceftaroline ceftazidime ceftizoxime
		ceftolozane/tazobactam ceftriaxone cephalothin cephapirin cidofovir clavulanate/ticarcillin colistin dalbavancin dalfopristin/quinupristin
		daptomycin doripenem ertapenem foscarnet ganciclovir gentamicin imipenem kanamycin meropenem meropenem/vaborbactam methicillin mezlocillin
		micafungin nafcillin oritavancin oxacillin peramivir piperacillin piperacillin/tazobactam polymyxin streptomycin telavancin ticarcillin
		tigecycline tobramycin`)
	OralAntimicrobials = strings.Fields(`amoxicillin amoxicillin/clavulanate cefaclor cefadroxil cefdinir cefditoren cefixime cefpodoxime cefprozil ceftibuten
		cephalexin cephradine cinoxacin clarithromycin dicloxacillin fidaxomicin fosfomycin nitrofurantoin norfloxacin ofloxacin oseltamivir
		pivampicillin rifampin sulfadiazine sulfadiazine/trimethoprim sulfamethoxazole sulfisoxazole telithromycin tetracycline trimethoprim`)
	EitherRouteAntimicrobials = strings.Fields(`ampicillin azithromycin cefuroxime chloramphenicol ciprofloxacin clindamycin cloxacillin doxycycline fluconazole
		gatifloxacin isavuconazonium itraconazole levofloxacin lincomycin linezolid metronidazole minocycline moxifloxacin penicillin posaconazole
		sulfamethoxazole/trimethoprim tedizolid vancomycin voriconazole`)

	AntimicrobialIngredients = ingredientsOf(InjectedAntimicrobials, OralAntimicrobials, EitherRouteAntimicrobials)
)

func ingredientsOf(lists ...[]string) []string {
	return strings.Split(strings.Join(slices.Concat(lists...), "/"), "/")
}

// These fit the toolkit's lists to antibiotics, wherever they are given.
var (
	antifungalsAndAntivirals = strings.Fields(`acyclovir amphotericin anidulafungin caspofungin cidofovir fluconazole foscarnet ganciclovir
		isavuconazonium itraconazole micafungin oseltamivir peramivir posaconazole voriconazole`)
	alsoGivenLocally = strings.Fields(`amikacin clavulanate colistin gentamicin polymyxin tobramycin`)
	otherAntibiotics = strings.Fields(`benzylpenicillin cefiderocol cilastatin co-amoxiclav co-trimoxazole colistimethate eravacycline
		flucloxacillin rifampicin teicoplanin temocillin`)
)

// VasopressorIngredients has the RxNorm code of each.
var VasopressorIngredients = map[string]string{
	"norepinephrine": "7512", "dopamine": "3628", "epinephrine": "3992", "phenylephrine": "8163", "vasopressin": "11149",
}

// drug is what a code or a name says.
type drug struct {
	kind treatment.Kind
	// isInjected is true if it can be taken for intravenous where no route is given.
	isInjected bool
}

// drugNames are how a standard name starts. A system such as RxNorm has a code for each strength and form, and each one's name gives its ingredient.
var drugNames = func() map[string]drug {
	names := map[string]drug{}
	add := func(meaning drug, all ...string) {
		for _, name := range all {
			names[plainName(name)] = meaning
		}
	}
	injected := ingredientsOf(InjectedAntimicrobials)
	otherwise := slices.Concat(ingredientsOf(OralAntimicrobials, EitherRouteAntimicrobials), alsoGivenLocally, otherAntibiotics)
	add(drug{treatment.Antibiotic, true}, injected...)
	add(drug{treatment.Antibiotic, false}, otherwise...)
	add(drug{treatment.Antibiotic, true}, "zosyn", "tazocin", "rocephin", "merrem", "meronem", "maxipime", "unasyn", "invanz")
	for _, name := range antifungalsAndAntivirals {
		delete(names, name)
	}
	add(drug{treatment.Vasopressor, true}, "norepinephrine", "noradrenaline", "dopamine", "vasopressin", "argipressin", "metaraminol", "angiotensin ii", "levophed", "vasostrict")
	add(drug{treatment.Vasopressor, false}, "epinephrine", "adrenaline", "phenylephrine")
	add(drug{treatment.Crystalloid, false}, "sodium chloride 0.9", "sodium chloride 9 mg", "0.9 sodium chloride", "nacl 0.9", "normal saline")
	add(drug{treatment.Crystalloid, true}, "lactated ringer", "lactated ringers", "ringer", "ringers", "hartmann", "hartmanns",
		"compound sodium lactate", "sodium lactate compound", "plasma lyte", "plasmalyte", "normosol r", "isolyte s")
	return names
}()

// ingredientCodes has, for a name in drugNames, its ingredient in RxNorm and its substance in SNOMED CT.
var ingredientCodes = map[string]struct{ rxNorm, snomed string }{
	"amikacin":       {"641", ""},
	"amoxicillin":    {"723 19711", "372687004"},
	"ampicillin":     {"733 1009148", "387170002"},
	"azithromycin":   {"18631", "387531004"},
	"aztreonam":      {"1272", ""},
	"cefazolin":      {"2180", "387470007"},
	"cefepime":       {"20481", "96048006"},
	"cefotaxime":     {"2186", "372704003"},
	"cefoxitin":      {"2189", ""},
	"ceftazidime":    {"2191", "387200005"},
	"ceftriaxone":    {"2193", "372670001"},
	"cefuroxime":     {"2194", "372833007"},
	"ciprofloxacin":  {"2551", "372840008"},
	"clarithromycin": {"21212", "387487009"},
	"clindamycin":    {"2582", "372786004"},
	"daptomycin":     {"22299", ""},
	"doxycycline":    {"3640", "372478003"},
	"ertapenem":      {"325642", ""},
	"flucloxacillin": {"4448", "387544009"},
	"gentamicin":     {"1596450", "387321007"},
	"imipenem":       {"5690 34482", ""},
	"levofloxacin":   {"82122", "387552007"},
	"linezolid":      {"190376", "387056004"},
	"meropenem":      {"29561", "387540000"},
	"metronidazole":  {"6922", "372602008"},
	"moxifloxacin":   {"139462", ""},
	"nafcillin":      {"7233", ""},
	"oxacillin":      {"7773", ""},
	"penicillin":     {"7980", "323389000"},
	"piperacillin":   {"8339 74169", "372836004"},
	"tobramycin":     {"10627", ""},
	"vancomycin":     {"11124", "372735009"},

	"norepinephrine": {VasopressorIngredients["norepinephrine"], "45555007"},
	"dopamine":       {VasopressorIngredients["dopamine"], "412383006"},
	"epinephrine":    {VasopressorIngredients["epinephrine"], "387362001"},
	"phenylephrine":  {VasopressorIngredients["phenylephrine"], "372771005"},
	"vasopressin":    {VasopressorIngredients["vasopressin"], "77671006"},

	"normal saline":   {"9863", "387390002"},
	"lactated ringer": {"35629", ""},
}

// injections are common products in RxNorm, for senders that give a code with no name.
var injections = map[treatment.Kind]string{
	treatment.Antibiotic: `1659131 1659137 1659149 312447 1665005 1665021 1665046 1665088 1665093 1665097 1659278 1659283 1659287 1656313 1656318
		1665444 1665449 1665050 1665052 1665060 1722939 1659592 1659598 1721475 1721476 1664981 1664986 1807508 1807510 1807511 1807513 1807516
		1807518 2387078 2387079 313572 1662285 403920 1665210 1665212 1665497 1665507 1665515 351156 1668238 309335 309336 309339 313996 1870650
		1723156 1723160 597823`,
	treatment.Crystalloid: `313002 1807632 1807633 1807634 1807639 847630`,
	treatment.Vasopressor: `242969 2103185 1743953 2058465`,
}

// atcCodes are those outside J01, the antibacterials for systemic use.
var atcCodes = map[string]string{
	"C01CA03": "norepinephrine", "C01CA04": "dopamine", "C01CA06": "phenylephrine", "C01CA09": "metaraminol", "C01CA24": "epinephrine",
	"H01BA01": "vasopressin", "C01CX09": "angiotensin ii", "B05BB01": "lactated ringer", "B05XA03": "normal saline",
}

var drugCodes = func() map[Code]drug {
	codes := map[Code]drug{}
	add := func(meaning drug, system System, list string) {
		for code := range strings.FieldsSeq(list) {
			codes[Code{system, code}] = meaning
		}
	}
	for name, ingredient := range ingredientCodes {
		add(drugNames[name], RxNorm, ingredient.rxNorm)
		add(drugNames[name], SNOMED, ingredient.snomed)
	}
	for kind, products := range injections {
		add(drug{kind, true}, RxNorm, products)
	}
	for code, name := range atcCodes {
		add(drugNames[name], ATC, code)
	}
	return codes
}()

// standardDrug goes by a term's name only in a standard system. A hospital's own codes must be listed.
func standardDrug(term Term) drug {
	byName := drugNamed(term.Name)
	byCode, isListed := drugCodes[term.Code]
	switch {
	case isListed:
		return byCode
	case term.System == ATC && strings.HasPrefix(term.Code.Code, "J01"):
		return drug{treatment.Antibiotic, byName.isInjected}
	case slices.Contains([]System{RxNorm, SNOMED, NDC, DMD}, term.System):
		return byName
	default:
		return drug{}
	}
}

// drugNamed reads the start of a name, after any size of pack: "200 ML vancomycin 5 MG/ML Injection".
func drugNamed(name string) drug {
	const longestName = 4
	words := strings.Fields(plainName(name))
	if len(words) > 2 && words[1] == "ml" {
		words = words[2:]
	}
	for len(words) > 0 && slices.Contains([]string{"product", "containing", "only", "precisely"}, words[0]) {
		words = words[1:]
	}
	for length := min(len(words), longestName); length > 0; length-- {
		if found, isKnown := drugNames[strings.Join(words[:length], " ")]; isKnown {
			return found
		}
	}
	return drug{}
}
