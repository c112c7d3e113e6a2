package files_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/vigil-health/vigil/internal/format/files"
)

func readLive(t *testing.T, content string) *files.Collection {
	t.Helper()
	collection, err := files.Read([]string{write(t, content)}, &files.Profile{Live: true}, now)
	require.NoError(t, err)
	return collection
}

func oru(rows ...string) string {
	return "MSH|^~\\&|LAB|MAIN|||202503040800+0000||ORU^R01|1|P|2.5.1\rPID|1||A\rOBR|1||L1|panel|||202503040800+0000\r" + strings.Join(rows, "\r") + "\r"
}

func TestAVitalSignThatCannotBeReadEndsTheEarlierOne(t *testing.T) {
	const noPulse = "A 2025-03-04T08:00 heart_rate not_measurable"
	for content, want := range map[string][]string{
		"mrn,time,pulse\nA,2025-03-04 08:00,Not palpable\n":                                            {noPulse},
		"mrn,time,pulse\nA,2025-03-04 08:00,thready\n":                                                 {noPulse},
		"mrn,time,pulse,source\nA,2025-03-04 08:00,thready,monitor\n":                                  nil,
		"mrn,time,pulse\nA,2025-03-04 08:00,150\nA,2025-03-04 08:00,thready\n":                         {"A 2025-03-04T08:00 heart_rate 150"},
		"mrn,time,glucose (mmol/L)\nA,2025-03-04 08:00,undetectable\n":                                 nil,
		"mrn,time,bp\nA,2025-03-04 08:00,80/palp\n":                                                    {"A 2025-03-04T08:00 diastolic_bp not_measurable", "A 2025-03-04T08:00 systolic_bp 80"},
		"mrn,time,code,value\nA,2025-03-04 08:00,85354-9,unable to obtain\n":                           {"A 2025-03-04T08:00 diastolic_bp not_measurable", "A 2025-03-04T08:00 systolic_bp not_measurable"},
		oru("OBX|1|ST|8867-4^^LN||thready||||||F"):                                                     {noPulse},
		patient + "\n" + strings.Replace(pulse("1", "final", "Patient/p", 72), ":72", `:"thready"`, 1): {noPulse},
	} {
		assert.Equal(t, want, readings(read(t, "", content)), content)
	}
	const noUnit = "mrn,time,temp\nA,2025-03-04 08:00,39.5\n"
	assert.Empty(t, readings(read(t, "", noUnit)), "history can be imported again with --unit")
	assert.Equal(t, []string{"A 2025-03-04T08:00 temperature not_measurable"}, readings(readLive(t, noUnit)))
}

func TestALiveFileGathersTheRowsThatMayPage(t *testing.T) {
	const table = "mrn,time,test,value,unit,flag\n"
	const troponin = "OBX|1|NM|TNI^Troponin^L||5.2|ng/mL||HH|||F"
	for content, want := range map[string]string{
		oru(troponin): "Troponin 5.2",
		oru("OBX|1|NM|TNI^Troponin^L||5.2|ng/mL||H|||F"):                  "",
		oru(troponin) + oru("OBX|1|NM|TNI^Troponin^L||0.01|ng/mL|||||C"):  "",
		oru(troponin) + oru("OBX|1|NM|TNI^Troponin^L||5.2|ng/mL||HH|||W"): "",
		oru(troponin, "OBX|2|NM|TNI^Troponin^L||0.01|ng/mL|||||F"):        "Troponin 5.2",
		oru("OBX|1|NM|2823-3^K^LN||5.8|mmol/L||HH|||F"):                   "K 5.8",
		oru("OBX|1|NM|2823-3^K^LN||7.9|mmol/L|||||F|||29990101120000"):    "K 7.9",
		oru("OBX|1|NM|8867-4^Pulse^LN||150|/min||HH|||F"):                 "",
		table + "A,2025-03-04 08:00,Troponin,5.2,ng/mL,HH\n":              "Troponin 5.2",
		table + "A,2025-03-04 08:00,K,7.9,mmoles,critical high\n":         "K 7.9",
		table + "A,at noon,K,7.9,mmol/L,\n":                               "K 7.9",
		table + "A,2025-03-04 08:00,K,4.0,mmol/L,\n":                      "",
	} {
		var held []string
		for _, patient := range readLive(t, content).Patients {
			for _, row := range patient.Held {
				held = append(held, fmt.Sprint(row.Label, " ", row.Value))
			}
		}
		assert.Equal(t, want, strings.Join(held, "; "), content)
		for _, patient := range read(t, "", content).Patients {
			assert.Empty(t, patient.Held, "history pages no one")
		}
	}
}

func TestContainedObservationsAreTaken(t *testing.T) {
	container := func(members string, contained ...string) string {
		return `{` + members + `,"contained":[` + strings.Join(contained, ",") + `]}`
	}
	const report = `"resourceType":"DiagnosticReport","subject":{"identifier":{"value":"A"}},`
	inner := func(value int) string {
		return strings.Replace(pulse("1", "final", "", value), `"subject":{"reference":""},`, "", 1)
	}
	const first, second = "A 2025-03-04T08:00 heart_rate 72", "A 2025-03-04T08:00 heart_rate 80"
	for name, c := range map[string]struct{ lines, want []string }{
		"in a patient":        {[]string{container(`"resourceType":"Patient","identifier":[{"value":"A"}]`, inner(72))}, []string{first}},
		"beside its patient":  {[]string{container(`"resourceType":"Procedure"`, pulse("1", "final", "#p", 72), patient)}, []string{first}},
		"within another":      {[]string{container(report+`"id":"r"`, container(`"resourceType":"Specimen"`, inner(72)))}, []string{first}},
		"the same local id":   {[]string{container(report+`"id":"r"`, inner(72)), container(report+`"id":"s"`, inner(80))}, []string{first, second}},
		"a report sent again": {[]string{container(report+`"id":"r"`, inner(72)), container(report+`"id":"r"`, inner(80))}, []string{second}},
		"a withdrawn report":  {[]string{container(report+`"status":"entered-in-error"`, inner(72))}, nil},
	} {
		collection := read(t, "", strings.Join(c.lines, "\n"))
		assert.Empty(t, collection.Rejections, name)
		assert.Equal(t, c.want, readings(collection), name)
	}
}
