package files_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
)

const (
	ofA      = `"subject":{"identifier":{"value":"A"}}`
	atEight  = `"effectiveDateTime":"2025-03-04T08:00:00Z"`
	bySample = `"specimen":{"reference":"Specimen/s"}`
)

func potassium(members ...string) string {
	return `{"resourceType":"Observation","id":"k","status":"final","code":{"coding":[{"system":"http://loinc.org","code":"2823-3"}]},` +
		`"valueQuantity":{"value":7,"unit":"mmol/L"},` + strings.Join(members, ",") + "}"
}

func collected(resources ...string) string {
	return `{"resourceType":"Bundle","type":"collection","entry":[{"resource":` + strings.Join(resources, `},{"resource":`) + "}]}"
}

func TestAResultIsJudgedAndTimedByItsSpecimenWhereverThatIs(t *testing.T) {
	for words, want := range map[string][]string{"Urine": nil, "XQ": nil, "Serum": {"A 2025-03-04T07:30 potassium 7"}} {
		specimen := fmt.Sprintf(`{"resourceType":"Specimen","id":"s","type":{"text":%q},"collection":{"collectedDateTime":"2025-03-04T07:30:00Z"}}`, words)
		report := func(members string) string {
			return `{"resourceType":"DiagnosticReport","status":"final",` + ofA + "," + members + "}"
		}
		const issued = `"issued":"2025-03-04T11:00:00Z"`
		const reportsOwn, listsIt = `"specimen":[{"reference":"Specimen/s"}],`, `"result":[{"reference":"Observation/k"}]`
		padding := `{"resourceType":"Basic","id":"` + strings.Repeat("x", 1<<20) + `"}`
		for name, contents := range map[string][]string{
			"contained":           {potassium(ofA, issued, `"specimen":{"reference":"#s"},"contained":[`+specimen+"]")},
			"in the Bundle":       {collected(potassium(ofA, issued, bySample), specimen)},
			"in a large Bundle":   {collected(potassium(ofA, issued, bySample), padding, specimen)},
			"in a later file":     {potassium(ofA, bySample), specimen},
			"in an earlier file":  {specimen, potassium(ofA, issued, bySample)},
			"beside it":           {report(atEight + `,"contained":[` + potassium(`"specimen":{"reference":"#s"}`) + "," + specimen + "]")},
			"its report's":        {report(`"specimen":[{"reference":"#s"}],"contained":[` + potassium(issued) + "," + specimen + "]")},
			"its report's, apart": {report(reportsOwn + `"contained":[` + potassium(issued) + "]"), specimen},
			"its report's entry":  {collected(report(reportsOwn+`"contained":[`+potassium(issued)+"]"), specimen)},
			"listed in a Bundle":  {collected(potassium(ofA, issued), report(reportsOwn+listsIt), specimen)},
			"listed in a file":    {potassium(ofA, issued), report(reportsOwn + listsIt), specimen},
		} {
			collection := read(t, "", contents...)
			assert.ElementsMatch(t, want, readings(collection), "%s, %s", words, name)
			assert.Empty(t, collection.Rejections, "%s, %s", words, name)
			if want == nil {
				assert.Contains(t, strings.ToLower(said(collection.Notes)), strings.ToLower(words), name)
			}
		}
	}
}

func TestAValueThatIsNotThePatientsOwnIsLeftOutAndSaid(t *testing.T) {
	const negated = `"modifierExtension":[{"url":"https://ehr.example/negated","valueBoolean":true}]`
	within := func(kind, members, observation string) string {
		return fmt.Sprintf(`{"resourceType":%q,%s,"contained":[%s]}`, kind, members, observation)
	}
	const lactate = `"code":{"coding":[{"system":"http://loinc.org","code":"2524-7"}]},"valueQuantity":{"value":5,"unit":"mmol/L"}`
	const carriedByA = `"patient":{"identifier":{"value":"A"}}`
	for resource, cause := range map[string]string{
		potassium(ofA, atEight, `"implicitRules":"https://ehr.example/rules"`):                                                             "implicitRules",
		potassium(ofA, atEight, `"component":[{`+negated+","+lactate+"}]"):                                                                 "negated",
		within("DiagnosticReport", ofA+","+negated, potassium(atEight)):                                                                    "negated",
		within("Goal", ofA, potassium(ofA, atEight)):                                                                                       "Goal",
		within("Device", carriedByA, potassium(atEight)):                                                                                   "Device",
		within("FamilyMemberHistory", carriedByA, potassium(atEight)):                                                                      "FamilyMemberHistory",
		potassium(atEight, `"subject":{"type":"Device","identifier":{"value":"A"}}`):                                                       "Device",
		potassium(atEight, `"subject":{"reference":"Group/1","identifier":{"value":"A"}}`):                                                 "Group",
		potassium(ofA, atEight, `"device":{"reference":"#m"},"contained":[{"resourceType":"DeviceMetric","id":"m","category":"setting"}]`): "setting",
	} {
		collection := read(t, "", resource)
		assert.Empty(t, readings(collection), resource)
		assert.Contains(t, said(collection.Notes)+said(collection.Rejections), cause)
	}
	assert.Len(t, readings(read(t, "", within("Goal", ofA+`,"outcomeReference":[{"reference":"#k"}]`, potassium(atEight)))), 1, "an outcome was measured")
}

func TestOnePageOfASearchIsSaidToBeOne(t *testing.T) {
	const next = `"link":[{"relation":"self","url":"1"},{"relation":"next","url":"2"}],`
	small := collected(potassium(ofA, atEight))
	large := collected(potassium(ofA, atEight), `{"resourceType":"Basic","id":"`+strings.Repeat("x", 1<<20)+`"}`)
	for _, bundle := range []string{small, large} {
		for members, want := range map[string]string{`"total":90,` + next: "one page of 90 results", `"total":90,`: "one page of 90 results", next: "one page", `"total":1,`: ""} {
			collection := read(t, "", strings.Replace(bundle, `"entry"`, members+`"entry"`, 1))
			assert.Len(t, readings(collection), 1)
			assert.Contains(t, said(collection.Notes), want)
			assert.Equal(t, want != "", strings.Contains(said(collection.Notes), "page"), members)
		}
	}
}

func TestAValueThatIsNoNumberIsNamed(t *testing.T) {
	for _, value := range []string{`"n/a"`, `true`, `{}`} {
		collection := read(t, "", strings.Replace(potassium(ofA, atEight), `"value":7`, `"value":`+value, 1))
		assert.Contains(t, said(collection.Rejections), "valueQuantity.value", value)
	}
}

func TestAVisitIsKnownByItsNumberWhenItsEncounterIsNotInTheFiles(t *testing.T) {
	collection := read(t, "", potassium(ofA, atEight, `"encounter":{"reference":"Encounter/eXy","identifier":{"value":"1001"}}`))
	assert.Equal(t, "1001", collection.Patients[0].Visit)
}
