package notation

import (
	"cmp"
	"regexp"
	"slices"
	"strings"

	"github.com/vigil-health/vigil/internal/clinical"
)

// otherDevice is one that gives oxygen, and that the scores have no name for.
const otherDevice clinical.Code = "other"

// devices has, among the rest, the codes of the NEWS2 chart.
var devices = byWord(map[clinical.Code]string{
	clinical.Air:          `air a ra roomair oa noneroomair roomairnone nil nooxygen off ambientair`,
	clinical.NasalCannula: `nc np ns nasal nasalcannula nasalcannulae nasalcannulas cannula cannulae nasalprongs prongs nasalspecs specs lfnc lowflownasalcannula oxymizer`,
	clinical.FaceMask: `fm sm hm tm mask facemask simplemask simplefacemask hudson hudsonmask oxymask facetent aerosolmask
		v vm venti ventimask venturi venturimask trachmask trachymask tracheostomymask trachcollar`,
	clinical.HeadBox: `hb headbox oxyhood hood`,
	clinical.NonRebreather: `rm nrb nrm nrbm nrbmask nonrebreather nonrebreathe nonrebreathermask nonrebreathemask nonrebreathingmask
		reservoir reservoirmask partialrebreather partialrebreathermask`,
	clinical.HighFlow: `hf hfnc hfno hfnp hhfnc nhf highflow hiflow highflownasal highflownasalcannula highflownc heatedhighflow nasalhighflow optiflow airvo vapotherm`,
	clinical.CPAP:     `cp cpap ncpap cpapmask nasalcpap bubblecpap`,
	clinical.BiPAP:    `bipap bpap bipapmask niv nippv`,
	otherDevice:       `h oth ett ettube endotrachealtube ventilator ventilated vent intubated imv tpiece bvm bagvalvemask`,
})

const amount = `(\d+(?:[.,]\d+)?|\.\d+)`

var (
	oxygenWords     = strings.NewReplacer("fio2", " fio ", "o2", " oxygen ")
	airwayPressures = regexp.MustCompile(`((?:c|bi|b)pap|niv) *(?:of|at|@|\+)? *\d{1,2}(?: ?/ ?\d{1,2})?(?: ?cm ?(?:h2o)?)?(?:[ ,]|$)`)
	flowIn          = regexp.MustCompile(amount + ` ?(?:lpm|(?:lit(?:re|er)s?|ltrs?|l)(?: ?(?:/|per) ?m(?:inute|in)?\b)?)`)
	concentration   = regexp.MustCompile(`fio *[:=]? *` + amount + ` ?%?|` + amount + ` ?%(?: *fio)?`)
	bareAmount      = regexp.MustCompile(amount)
	joiningWords    = regexp.MustCompile(`\b(?:via|on|at|by|per|with|through|oxygen|supplemental|humidified)\b`)
)

// fractionsOfLitre are the flows that an infant is given.
var fractionsOfLitre = []struct {
	written *regexp.Regexp
	decimal string
}{
	{regexp.MustCompile(`(^|\D)1/2 ?l`), "0.5"},
	{regexp.MustCompile(`(^|\D)1/4 ?l`), "0.25"},
	{regexp.MustCompile(`(^|\D)1/8 ?l`), "0.125"},
}

// therapy is what some shorthand says of oxygen. An empty field was not said.
type therapy struct {
	device     clinical.Code
	flow, fio2 string
}

// parseTherapy reports false unless it understands every word.
func parseTherapy(text string) (therapy, bool) {
	var said therapy
	rest := oxygenWords.Replace(strings.ToLower(text))
	for _, fraction := range fractionsOfLitre {
		rest = fraction.written.ReplaceAllString(rest, "${1}"+fraction.decimal+" l")
	}
	cut := func(pattern *regexp.Regexp) string {
		parts := pattern.FindStringSubmatch(rest)
		if parts == nil {
			return ""
		}
		rest = strings.Replace(rest, parts[0], " ", 1)
		return cmp.Or(parts[1:]...)
	}
	if device, isKnown := devices[Fold(rest)]; isKnown {
		return therapy{device: device}, true
	}
	said.flow = cut(flowIn)
	said.fio2 = cut(concentration)
	rest = airwayPressures.ReplaceAllString(rest, "$1 ")
	bare := cut(bareAmount)
	words := Fold(joiningWords.ReplaceAllString(rest, " "))
	said.device = devices[words]
	switch {
	case words != "" && said.device == "", strings.ContainsAny(rest, "?<>"):
		return said, false
	case bare == "":
		return said, said != therapy{} || strings.Contains(rest, "oxygen")
	case said.fio2 == "" && (strings.HasPrefix(words, "v") && said.device == clinical.FaceMask || words == "h"):
		said.fio2 = bare // V28 and H28 are concentrations
	case said.flow == "" && (said.device == clinical.NasalCannula || said.device == clinical.NonRebreather):
		said.flow = bare
	default:
		return said, false
	}
	return said, true
}

// readings gives the measure's own reading first, if the shorthand has one for it.
func (n *Numbers) readings(said therapy, measure clinical.Measure) ([]clinical.RawReading, error) {
	var readings []clinical.RawReading
	givesOxygen := said.device != clinical.Air && (said.device != "" || said.flow == "" && said.fio2 == "")
	if said.flow != "" {
		flow, err := n.parse(said.flow)
		if err != nil {
			return nil, err
		}
		readings = append(readings, clinical.RawReading{Measure: string(clinical.OxygenFlow), Value: flow, Unit: string(clinical.LitrePerMinute)})
		givesOxygen = givesOxygen || isAbove(flow, "0")
	}
	if said.fio2 != "" {
		fio2, err := n.parse(said.fio2)
		if err != nil {
			return nil, err
		}
		unit, inAir := clinical.Percent, "21"
		if !isAbove(fio2, "1") {
			unit, inAir = clinical.Fraction, "0.21"
		}
		readings = append(readings, clinical.RawReading{Measure: string(clinical.FiO2), Value: fio2, Unit: string(unit)})
		givesOxygen = givesOxygen || isAbove(fio2, inAir)
	}
	isNamed := said.device != "" && said.device != otherDevice
	if isNamed && (said.device != clinical.Air || measure == clinical.OxygenDevice) {
		readings = append(readings, coded(clinical.OxygenDevice, said.device))
	}
	if measure == clinical.OnOxygen || len(readings) == 0 {
		answer := clinical.No
		if givesOxygen {
			answer = clinical.Yes
		}
		readings = append(readings, coded(clinical.OnOxygen, answer))
	}
	if own := slices.IndexFunc(readings, func(raw clinical.RawReading) bool { return raw.Measure == string(measure) }); own > 0 {
		readings = slices.Concat(readings[own:own+1], readings[:own], readings[own+1:])
	}
	return readings, nil
}

func isAbove(number, limit string) bool {
	parsed, err := clinical.ParseNumber(number)
	return err == nil && parsed.GreaterThan(clinical.Number(limit))
}

// oxygen reads any of the four measures of oxygen therapy, since charts put all of it in whichever they have: "2L NC".
func (n *Numbers) oxygen(measure clinical.Measure, text, unit string) (Value, error) {
	if _, err := clinical.OxygenFlow.Definition().ParseUnit(unit); measure == clinical.OnOxygen && unit != "" && err == nil {
		measure = clinical.OxygenFlow
	}
	if measure == clinical.OxygenDevice && strings.EqualFold(text, "n") { // the NEWS2 chart's code, which anywhere else is "no" or "normal"
		return single(measure, string(clinical.NasalCannula), ""), nil
	}
	value, err := n.quantity(measure, text, unit)
	if err == nil {
		if _, unread := Checked(value.Readings); unread == nil {
			return value, nil
		}
	}
	said, isRead := parseTherapy(text)
	if !isRead {
		return value, err
	}
	readings, err := n.readings(said, measure)
	return Value{Readings: readings}, err
}

var saturationOnOxygen = regexp.MustCompile(`^([<>]?=? ?\d+(?:[.,]\d+)? ?%?)(?:[ /,(@]+(.+)|([A-Za-z].*))$`)

// saturation reads an SpO2, and the oxygen that it was taken on: "92% on 2L".
func (n *Numbers) saturation(text, unit string) (Value, error) {
	value, err := n.quantity(clinical.SpO2, text, unit)
	parts := saturationOnOxygen.FindStringSubmatch(text)
	if err == nil || parts == nil {
		return value, err
	}
	said, isRead := parseTherapy(parts[2] + parts[3])
	if !isRead {
		return value, err
	}
	value, err = n.quantity(clinical.SpO2, parts[1], unit)
	if err != nil {
		return value, err
	}
	oxygen, err := n.readings(said, clinical.OnOxygen)
	value.Readings = append(value.Readings, oxygen...)
	return value, err
}
