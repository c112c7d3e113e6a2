package demofacility

import (
	"maps"
	"net/url"
	"slices"
	"strings"
)

// obliged are the searches that US Core 6.1 says a server shall answer, of the types that the facility has. Each lists its parameters in order.
var obliged = map[string][]string{
	"Condition":   {"patient", "category patient"},
	"Encounter":   {"_id", "patient", "date patient"},
	"Observation": {"category patient", "category date patient", "code patient"},
	"Procedure":   {"patient", "date patient"},
	"Specimen":    {"_id"},
	// US Core does not have this type, and the measure cannot do without it.
	"MedicationAdministration": {"patient", "effective-time patient"},
}

// isObliged is false of a parameter that is repeated or has several values, which a server need not take.
func isObliged(kind string, query url.Values) bool {
	query = maps.Clone(query)
	query.Del("offset")
	query.Del("_count")
	for _, values := range query {
		if len(values) > 1 || strings.Contains(values[0], ",") {
			return false
		}
	}
	return slices.Contains(obliged[kind], strings.Join(slices.Sorted(maps.Keys(query)), " "))
}

// withToken keeps the resources that have a search's code, if it gives one.
func withToken(resources []string, token string) []string {
	code := token[strings.IndexByte(token, '|')+1:]
	return slices.DeleteFunc(resources, func(resource string) bool { return code != "" && !strings.Contains(resource, `"code":"`+code+`"`) })
}
