package search

import (
	"math"
	"slices"
	"strings"
	"time"
	"unicode"
	"unicode/utf8"

	"github.com/google/uuid"

	"github.com/vigil-health/vigil/internal/clinical"
	"github.com/vigil-health/vigil/internal/format/notation"
	"github.com/vigil-health/vigil/internal/problem"
)

// These keep a query within the server's limit on clauses.
const maxCharacters, maxWords = 150, 12

// Facet is a field by which results can be counted.
type Facet string

// Query says what to find. Every field that is set narrows it; within a list, any value will do.
type Query struct {
	// Text is as a person typed it.
	Text        string
	Kinds       []Kind
	Ward        string
	EncounterID uuid.UUID
	// From is inclusive, and To exclusive.
	From, To time.Time
	// Without Statuses, amended and withdrawn readings are left out.
	Statuses   []Status
	Severities []clinical.Severity
	Rules      []clinical.Rule
	Measures   []clinical.Measure
	// Min and Max are inclusive, in the measure's canonical unit.
	Min, Max *float64

	Facets []Facet
	// Size is the most documents in a page.
	Size int
	// After is the Next of the page before.
	After *Position

	// spellings are those that documents can have for Ward.
	spellings []string
	// stays are all that the caller may see, or nil if they have no limit.
	stays []uuid.UUID
}

func (q Query) check() error {
	ranged := q.Min != nil || q.Max != nil
	switch {
	case utf8.RuneCountInString(q.Text) > maxCharacters || len(wordsOf(q.Text)) > maxWords:
		return problem.Invalid("q", "more than the limit of %d characters or %d words", maxCharacters, maxWords)
	case !q.From.IsZero() && !q.To.IsZero() && !q.From.Before(q.To):
		return problem.Invalid("from", "must be before to")
	case ranged && len(q.Measures) != 1 && !slices.Equal(q.Kinds, []Kind{GCS}):
		return problem.Invalid("measure", "min and max need exactly one measure, or kind=gcs, since units differ")
	case q.Min != nil && q.Max != nil && *q.Min > *q.Max:
		return problem.Invalid("min", "must not be more than max")
	default:
		return nil
	}
}

func (q Query) ranked() bool { return strings.TrimSpace(q.Text) != "" }

func (q Query) includes(kind Kind) bool { return len(q.Kinds) == 0 || slices.Contains(q.Kinds, kind) }

// namedMeasure is the measure whose name or label the text is, unless Measures leaves it out.
func (q Query) namedMeasure() (clinical.Measure, bool) {
	measure, err := clinical.ParseMeasure(strings.Join(wordsOf(q.Text), "_"))
	if err != nil {
		measure = notation.MeasureNamed(q.Text)
		// Its other names are left out, since "Na" or "Ca" is likelier to start a patient's.
		if measure == "" || notation.Fold(measure.Definition().Label) != notation.Fold(q.Text) {
			return "", false
		}
	}
	return measure, len(q.Measures) == 0 || slices.Contains(q.Measures, measure)
}

// wantedMeasures says which readings of a matching group are results. Without any, they all are.
func (q Query) wantedMeasures() []clinical.Measure {
	if measure, named := q.namedMeasure(); named {
		return []clinical.Measure{measure}
	}
	return q.Measures
}

func (q Query) clauses() object {
	clauses := object{"filter": q.filters()}
	if len(q.Statuses) == 0 {
		clauses["must_not"] = anyOf("status", []clinical.ReadingStatus{clinical.Amended, clinical.Withdrawn})
	}
	if q.ranked() {
		clauses["must"] = q.matching()
	}
	return object{"bool": clauses}
}

func (q Query) filters() []object {
	filters := slices.Concat(anyOf("status", q.Statuses), anyOf("severity", q.Severities), anyOf("rule", q.Rules), anyOf("measure", q.Measures))
	filters = append(filters, anyOf("ward", q.spellings)...)
	if q.stays != nil {
		filters = append(filters, object{"terms": object{"encounter_id": q.stays}})
	}
	if q.EncounterID != uuid.Nil {
		filters = append(filters, object{"term": object{"encounter_id": q.EncounterID}})
	}
	if !q.From.IsZero() {
		filters = append(filters, inRange("at", object{"gte": q.From.UnixMilli(), "format": "epoch_millis"}))
	}
	if !q.To.IsZero() {
		filters = append(filters, inRange("at", object{"lt": q.To.UnixMilli(), "format": "epoch_millis"}))
	}
	if q.Min != nil || q.Max != nil {
		filters = append(filters, q.numberRange())
	}
	return filters
}

func (q Query) numberRange() object {
	alone := inRange("number", object{"gte": q.Min, "lte": q.Max})
	if len(q.Measures) != 1 {
		return alone
	}
	low := math.Inf(-1)
	high := math.Inf(1)
	if q.Min != nil {
		low = *q.Min
	}
	if q.Max != nil {
		high = *q.Max
	}
	inGroup := inRange("numbers", object{"gte": numberTerm(q.Measures[0], low), "lte": numberTerm(q.Measures[0], high)})
	return object{"bool": object{"should": []object{alone, inGroup}}}
}

func inRange(field string, bounds object) object {
	return object{"range": object{field: bounds}}
}

func anyOf[Value ~string](field string, values []Value) []object {
	if len(values) == 0 {
		return nil
	}
	return []object{{"terms": object{field: values}}}
}

// matching uses only term and match queries, which have no syntax. Each way to match is worth a
// fixed score, so that a document keeps its place from one page to the next as the index grows.
func (q Query) matching() object {
	text := strings.TrimSpace(q.Text)
	ways := []object{worth(1000, object{"term": object{"mrn": text}})}
	words := wordsOf(text)
	if len(words) == 0 {
		return ways[0]
	}
	var everyWord []object
	for _, word := range words {
		everyWord = append(everyWord, best(slices.Concat(currentFields.matching(word), analysedFields.matching(word))))
	}
	ways = append(ways, object{"bool": object{"must": everyWord}}, worth(1, match("words", folded(text))))
	if measure, named := q.namedMeasure(); named {
		ways = append(ways, worth(1, object{"term": object{"measure": measure}}))
	}
	return best(ways)
}

// patientFields hold the spellings of a patient's name and MRN. An index matches nothing in a field that it lacks.
type patientFields struct{ name, nameStarts, nameParts, mrnStarts, mrnParts string }

var (
	currentFields = patientFields{"name_as.words", "name_as.starts", "name_as.parts", "mrn_as.starts", "mrn_as.parts"}
	// analysedFields are those of the earlier formats, which are searched until they have been rebuilt.
	analysedFields = patientFields{"name", "name.starts", "name.parts", "mrn.starts", "mrn.parts"}
)

func (f patientFields) matching(word string) []object {
	ways := []object{
		worth(5, match(f.name, word)), worth(4, match(f.nameStarts, word)), worth(3, match(f.nameParts, word)),
		worth(4, match(f.mrnStarts, word)), worth(3, match(f.mrnParts, word)),
	}
	// A number that is nearly right is someone else's.
	if !strings.ContainsFunc(word, unicode.IsDigit) {
		ways = append(ways, worth(2, object{"match": object{f.name: object{"query": word, "operator": "and", "fuzziness": "AUTO"}}}))
	}
	return ways
}

func match(field, text string) object {
	return object{"match": object{field: object{"query": text, "operator": "and"}}}
}

func worth(score int, query object) object {
	return object{"constant_score": object{"filter": query, "boost": score}}
}

func best(queries []object) object { return object{"dis_max": object{"queries": queries}} }
