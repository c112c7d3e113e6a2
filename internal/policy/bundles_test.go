package policy_test

import (
	"os"
	"regexp"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/vigil-health/vigil/internal/clinical/care"
	"github.com/vigil-health/vigil/internal/policy"
)

func TestABadBundleIsRefusedWithItsPlace(t *testing.T) {
	const head = "bundles:\n  own:\n"
	const first = head + "    elements:\n      - {name: ecg, within: 15m}\n"
	const second = first + "      - name: x\n        within: 1h\n"
	for text, want := range map[string][]string{
		head:                                                     {"bundles.own.elements", "from 1 to 30"},
		"bundles:\n  My Own: {label: Mine}\n":                    {"line 2", "is not a name"},
		first + "    triger: staff\n":                            {"line 5", "triger"},
		first + "    trigger: nurse\n":                           {"line 5", "bundles.own.trigger", "write staff"},
		first + "    trigger: {alert: potasium_high}\n":          {"line 5", `no rule "potasium_high"`},
		first + "    trigger: {alert: staff_concern}\n":          {"line 5", "can open no bundle"},
		first + "    trigger: {alert: aki, severity: bad}\n":     {"line 5", "not a severity"},
		first + "    trigger: {reading: {potassium: 6.5}}\n":     {"line 5", "trigger.reading.potassium", `"N or more"`},
		first + "    trigger: {reading: {k: above 6}}\n":         {"line 5", `no measure "k"`},
		first + "    trigger: {reading: {acvpu: X}}\n":           {"line 5", "acvpu"},
		first + "    trigger: {reading: {acvpu: above 1}}\n":     {"line 5", "has no numbers"},
		first + "    trigger: {reading: {sodium: above 1 kg}}\n": {"line 5", "kg"},
		first + "      - {name: ecg, within: 1h}\n":              {"line 5", "elements[1].name", "already taken"},
		first + "      - {name: x}\n":                            {"line 5", "elements[1].within"},
		first + "      - name: x\n        within: 30\n":          {"line 6", "elements[1].within", "with its unit"},
		first + "      - name: x\n        within: -5m\n":         {"line 6", "elements[1].within"},
		first + "      - name: x\n        within: 9000h\n":       {"line 6", "longer than 336h"},
		first + "      -\n":                                      {"elements[1]"},
		second + "        when: {after: y}\n":                    {"line 7", "no element above"},
		second + "        when: {after: x}\n":                    {"line 7", "no element above"},
		second + "        when: {aftr: ecg}\n":                   {"line 7", "aftr"},
		second + "        from: ecg\n":                           {"line 7", "when: {after: NAME}"},
		second + "        before: y\n":                           {"line 7", "no other element"},
		second + "        repeat: {every: 1h}\n":                 {"line 7", "elements[1].repeat", "'for'"},
		second + "        done_by: {treatment: insulin}\n":       {"line 7", "antibiotic"},
		second + "        done_by: {reading: [wbc, wcb]}\n":      {"line 7", `no measure "wcb"`},

		second + "        when: {reading: {creatinine: above 300}}\n":                     {"line 7", "no plausible value", "mg/dL"},
		head + "    elements: [{name: x, within: 1h, when: {reading: {wbc: above 9}}}]\n": {"line 3", "at least one"},
		first + "    trigger: {reading: {glucose: above 20}}\n":                           {"line 5", "write the unit", "mmol/L"},
		first + "    trigger: {reading: {bilirubin: 50 or more}}\n":                       {"line 5", "write the unit"},
		"bundles:\n  postfall: {enabled: false}\n":                                        {"line 2", "bundles.postfall", "no built-in bundle"},
		"bundles:\n  AKI: {enabled: false}\n":                                             {"line 2", "no built-in bundle"},
		"sepsis_bundles:\n  protocol: aki\n":                                              {"line 2", "hour-1, sep-1, sepsis-six"},
		"bundles:\n  hour-1: {enabled: false}\n":                                          {"sepsis_bundles.protocol"},
	} {
		_, err := policy.Parse(text)
		for _, part := range want {
			assert.ErrorContains(t, err, part, text)
		}
	}
}

func selfOpening(hospital *policy.Policy) (names []care.Protocol) {
	for _, name := range hospital.Bundles.Names() {
		if len(hospital.Bundles[name].Triggers) > 0 {
			names = append(names, name)
		}
	}
	return names
}

func TestAHospitalChoosesWhichBundlesOpenThemselves(t *testing.T) {
	assert.Equal(t, []care.Protocol{"aki", "hour-1"}, selfOpening(policy.Default()))

	hospital, err := policy.Parse(`
sepsis_bundles: {protocol: ours}
bundles:
  aki: {trigger: staff}
  post-fall: {enabled: false}
  draft: {enabled: false, elements: [{name: call, within: 10m}]}
  ours: {group: sepsis, elements: [{name: call, within: 10m, done_by: staff}]}
alerts: {never_page: [aki_bundle_overdue]}
`)
	require.NoError(t, err)
	assert.Equal(t, []care.Protocol{"ours"}, selfOpening(hospital))
	assert.Equal(t, []care.Protocol{"aki", "hour-1", "ours", "sep-1", "sepsis-six"}, hospital.Bundles.Names())
	assert.Equal(t, policy.Default().Bundles["aki"].Elements, hospital.Bundles["aki"].Elements)
}

func TestTheManualsPoliciesLoad(t *testing.T) {
	for _, page := range []string{"bundles", "policy", "own-rules"} {
		manual, err := os.ReadFile("../../docs/" + page + ".md")
		require.NoError(t, err)
		examples := regexp.MustCompile("(?s)```yaml\n(.*?)```").FindAllSubmatch(manual, -1)
		require.NotEmpty(t, examples)
		for _, example := range examples {
			_, err := policy.Parse(string(example[1]))
			assert.NoError(t, err, page)
		}
	}
	_, err := policy.Load("../../docs/examples/ten-rules.yaml")
	assert.NoError(t, err)
}
