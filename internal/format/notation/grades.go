package notation

import (
	"cmp"
	"regexp"
	"strings"

	"github.com/vigil-health/vigil/internal/clinical"
)

// gradeWords are how charts spell the steps of a scale.
var gradeWords = map[clinical.Measure]map[string]clinical.Code{
	clinical.ACVPU: byWord(map[clinical.Code]string{
		clinical.Alert:        `a alert alertandoriented alertandorientated alertoriented awakeandalert`,
		clinical.Confused:     `c confused confusion newconfusion newlyconfused newonsetconfusion acuteconfusion`,
		clinical.Voice:        `v voice verbal tovoice respondstovoice responsivetovoice respondstoverbal respondstoverbalstimuli arousestovoice`,
		clinical.Pain:         `p pain topain respondstopain responsivetopain respondstopainfulstimuli arousestopain`,
		clinical.Unresponsive: `u unresponsive noresponse`,
	}),
	clinical.RespiratoryDistress: byWord(map[clinical.Code]string{
		clinical.NoDistress: `nil no normal`, clinical.ModerateDistress: `mod`, clinical.SevereDistress: `sev`,
	}),
	clinical.GCSEye: byWord(map[clinical.Code]string{
		"4": `spontaneous spontaneously`, "3": `tospeech tosound tovoice toverbalcommand`, "2": `topain topressure`, "1": `none nil noresponse noeyeopening`,
		clinical.NotTestable: `nt c closed closedbyswelling nottestable untestable`,
	}),
	clinical.GCSVerbal: byWord(map[clinical.Code]string{
		"5": `oriented orientated`, "4": `confused disoriented`, "3": `words inappropriate inappropriatewords`,
		"2": `sounds incomprehensible incomprehensiblesounds`, "1": `none nil noresponse noverbalresponse`,
		clinical.NotTestable: `nt t 1t et ett intubated tracheostomy noresponseett nottestable untestable`,
	}),
	clinical.GCSMotor: byWord(map[clinical.Code]string{
		"6": `obeys obeyscommands`, "5": `localises localizes localising localizing localisespain localizespain localisestopain localizestopain`,
		"4": `withdraws withdrawal withdrawsfrompain flexwithdraws normalflexion`, "3": `abnormalflexion decorticate`,
		"2": `extension abnormalextension decerebrate`, "1": `none nil noresponse nomotorresponse`,
		clinical.NotTestable: `nt nottestable untestable`,
	}),
}

// twice is a step that is given both ways: "A - Alert", "Spontaneous (4)".
var twice = regexp.MustCompile(`^([^-=:(]+?) *[-=:(] *(.+?)\)?$|^(\d) +(.+)$`)

// grade gives the text back if it names no step, or two different ones.
func grade(measure clinical.Measure, text string) string {
	step := func(words string) string {
		if isDigits(words) {
			return words
		}
		return string(gradeWords[measure][Fold(words)])
	}
	if found := step(text); found != "" {
		return found
	}
	parts := twice.FindStringSubmatch(text)
	if parts != nil && step(parts[1]+parts[3]) == step(parts[2]+parts[4]) {
		return cmp.Or(step(parts[1]+parts[3]), text)
	}
	return text
}

var (
	comaLetters = map[string]clinical.Measure{"e": clinical.GCSEye, "v": clinical.GCSVerbal, "m": clinical.GCSMotor}
	lettered    = regexp.MustCompile(`([evm]) ?[:=]? ?(1t|nt|ett|t|c|\d)`)
	// A total may say what it is out of, or end in T for a patient with a tube.
	comaTotal = regexp.MustCompile(`^(\d{1,2})(?: ?(?:/|of|outof) ?15)?( ?t)?$`)
	comaNoise = regexp.MustCompile(`gcs|[(),;=:+\[\]-]`)
)

// comaPart reads one part of the Glasgow Coma Scale: "4", "E4", "4/4", "Spontaneous".
func (n *Numbers) comaPart(measure clinical.Measure, text, unit string) (Value, error) {
	step := strings.TrimSuffix(text, "/"+measure.Definition().Max.String())
	lower := strings.ToLower(step)
	if parts := lettered.FindStringSubmatch(lower); parts != nil && parts[0] == lower && comaLetters[parts[1]] == measure {
		step = parts[2]
	}
	return n.quantity(measure, grade(measure, step), unit)
}

// comaScale reads a total, the three parts, or both: "15/15", "E2V2M4", "8 (E2 V2 M4)".
func (n *Numbers) comaScale(text, unit string) (Value, error) {
	lower := strings.ToLower(text)
	parts := lettered.FindAllStringSubmatch(lower, -1)
	rest := strings.Trim(comaNoise.ReplaceAllString(lettered.ReplaceAllString(lower, " "), " "), " /")
	total := comaTotal.FindStringSubmatch(rest)

	var value Value
	given := map[clinical.Measure]bool{}
	if total != nil {
		value = single(clinical.GCSTotal, total[1], unit)
	}
	for _, part := range parts {
		measure := comaLetters[part[1]]
		given[measure] = true
		value.Readings = append(value.Readings, coded(measure, clinical.Code(grade(measure, part[2]))))
	}
	hasAllParts := len(parts) == len(comaLetters) && len(given) == len(comaLetters)
	switch {
	case hasAllParts && (total != nil || rest == ""):
		return value, nil
	case len(parts) > 0, total == nil, strings.HasPrefix(lower, "-"):
		return n.quantity(clinical.GCSTotal, text, unit)
	case total[2] != "":
		value.Readings = append(value.Readings, coded(clinical.GCSVerbal, clinical.NotTestable))
	}
	return value, nil
}
