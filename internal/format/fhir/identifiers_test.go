package fhir_test

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/vigil-health/vigil/internal/format/fhir"
)

func typed(text, system, value string, members ...string) string {
	return fmt.Sprintf(`{"use":"usual","type":{"text":%q},"system":%q,"value":%q%s}`, text, system, value, strings.Join(members, ""))
}

func codedAs(code, system, value string, members ...string) string {
	return fmt.Sprintf(`{"use":"usual","type":{"coding":[{"code":%q}]},"system":%q,"value":%q%s}`, code, system, value, strings.Join(members, ""))
}

// inEveryRotation decodes a resource with each of its identifiers first.
func inEveryRotation(t *testing.T, resource string, identifiers []string, check func(fhir.Item)) {
	for first := range identifiers {
		list := strings.Join(slices.Concat(identifiers[first:], identifiers[:first]), ",")
		items, err := fhir.Decoder{}.Decode(fmt.Appendf(nil, `{%s,"identifier":[%s]}`, resource, list))
		require.NoError(t, err)
		check(items[0])
	}
}

func TestTheRecordNumberIsPickedByWhatItsTypeSays(t *testing.T) {
	const epic = "urn:oid:1.2.840.114350.1.13.999.2.7."
	machines := []string{
		typed("FHIR", "http://open.epic.com/FHIR/StructureDefinition/patient-dstu2-fhir-id", "Tsynthetic"),
		typed("FHIR STU3", "http://open.epic.com/FHIR/StructureDefinition/patient-fhir-id", "esynthetic"),
		typed("CEID", epic+"3.688884.100", "SYNCEID"), typed("EXTERNAL", epic+"2.698084", "Z1"), typed("INTERNAL", epic+"2.698084", "   Z1"),
		typed("MYCHARTLOGIN", epic+"3.878082.110", "SYNLOGIN"), typed("WPRINTERNAL", epic+"2.878082", "7"),
		`{"use":"usual","system":"https://open.epic.com/FHIR/StructureDefinition/PayerMemberId","value":"P1"}`,
		`{"use":"usual","system":"urn:oid:2.16.840.1.113883.4.1","value":"999-99-9999"}`,
	}
	for name, identifiers := range map[string][]string{
		"MRN":              {typed("MRN", epic+"5.737384.9", "RIGHT"), typed("EPI", epic+"5.737384.14", "2"), typed("EPIC", epic+"5.737384.0", "E1")},
		"EPI":              {typed("EPI", epic+"5.737384.14", "RIGHT"), typed("EPIC", epic+"5.737384.0", "E1")},
		"a site's":         {typed("SGH_MRN", "urn:z", "RIGHT"), typed("STUDY", "urn:a", "2")},
		"run together":     {typed("SGHMRN", "urn:z", "RIGHT"), typed("STUDY", "urn:a", "2")},
		"in words":         {typed("Medical Record Number", "urn:z", "RIGHT"), typed("Community Medical Record Number", "urn:a", "2")},
		"by its system":    {typed("", "https://z.example/mrn", "RIGHT"), typed("", "https://a.example/study", "2")},
		"not secondary":    {typed("MRN", "urn:z", "RIGHT"), codedAs("MR", "urn:a", "2", `,"use":"secondary"`)},
		"not ended":        {codedAs("MR", "urn:z", "RIGHT"), codedAs("MR", "urn:a", "2", `,"period":{"end":"2020"}`)},
		"not historical":   {typed("MRN", "urn:z", "RIGHT"), typed("Historical MRN", "urn:a", "2"), typed("Mother's MRN", "urn:a", "3")},
		"not national":     {`{"system":"urn:z","value":"RIGHT"}`, `{"use":"official","system":"https://fhir.nhs.uk/Id/nhs-number","value":"2"}`},
		"only secondary":   {typed("MRN", "urn:z", "RIGHT", `,"use":"secondary"`), typed("SSN", "urn:a", "2")},
		"national at last": {typed("NHS number", "urn:z", "RIGHT")},
	} {
		inEveryRotation(t, `"resourceType":"Patient"`, slices.Concat(identifiers, machines), func(item fhir.Item) {
			assert.Equal(t, "RIGHT", item.Person.MRN, name)
		})
	}
}

func TestTheVisitNumberIsPickedByWhatItsTypeSays(t *testing.T) {
	others := []string{typed("FHIR", "http://a.example", "e1"), typed("HAR", "urn:a", "2"), codedAs("AN", "urn:a", "3"), typed("", "urn:b", "4")}
	for _, right := range []string{
		typed("CSN", "urn:z", "RIGHT"), typed("FIN NBR", "urn:z", "RIGHT"), typed("Visit number", "urn:z", "RIGHT"), codedAs("VN", "urn:z", "RIGHT"),
		typed("", "urn:oid:1.2.840.114350.1.13.999.2.7.3.698084.8", "RIGHT"),
	} {
		inEveryRotation(t, `"resourceType":"Encounter","status":"in-progress"`, append([]string{right}, others...), func(item fhir.Item) {
			assert.Equal(t, "RIGHT", item.Stay.Visit, right)
		})
	}
}
