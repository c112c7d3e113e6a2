package files

import (
	"iter"
	"slices"

	"github.com/vigil-health/vigil/internal/clinical"
	"github.com/vigil-health/vigil/internal/format/hl7"
	"github.com/vigil-health/vigil/internal/format/versions"
)

// disowning is the HL7 corrections that call a value another specimen's or subject's. Each takes back only a result
// with the same value, since blood and urine can share an order and a code.
type disowning struct {
	// corrections is by their own numbers in the ledger of results, and doubted by those of the results that they would replace.
	corrections map[int]clinical.RawReading
	doubted     map[int][]clinical.RawReading
}

func newDisowning() disowning {
	return disowning{corrections: map[int]clinical.RawReading{}, doubted: map[int][]clinical.RawReading{}}
}

func (c *Collection) recordDisowned(sender string, patient *hl7.Patient) {
	// entryBytes is about what one costs, besides its text.
	const entryBytes = 256
	for _, result := range patient.Disowned {
		number := c.messages.results.add(result.Version, keyOf(sender, result.Series, patient.MRN, patient.Authority))
		raw := result.RawReading
		c.keep(&raw.Value)
		c.keep(&raw.Unit)
		c.words += entryBytes
		c.messages.disowning.corrections[number] = raw
	}
}

// settle is supersededResults, with the corrections set against what is left in force.
func (d disowning) settle(entries iter.Seq[ledgerEntry]) []int {
	var corrections []ledgerEntry
	series := map[string]*versions.Series{}
	superseded := followSeries(series, func(yield func(ledgerEntry) bool) {
		for entry := range entries {
			if _, isCorrection := d.corrections[entry.result]; isCorrection {
				corrections = append(corrections, entry)
			} else if !yield(entry) {
				return
			}
		}
	})
	for _, correction := range corrections {
		if series[correction.key] == nil {
			continue
		}
		if earlier, found := series[correction.key].ReplacedBy(correction.result, correction.version); found {
			d.doubted[earlier] = append(d.doubted[earlier], d.corrections[correction.result])
		}
	}
	return superseded
}

func (d disowning) takesBack(result *messageResult) bool {
	return slices.ContainsFunc(d.doubted[result.Version.Number], func(correction clinical.RawReading) bool {
		correction.Source = result.Source
		said, saidErr := clinical.Normalize(correction)
		earlier, earlierErr := clinical.Normalize(result.RawReading)
		return saidErr == nil && earlierErr == nil && said.Value.Equal(earlier.Value)
	})
}

// disown does the same for a table's row, once the other versions of its time are decided.
func (c *contest) disown(v version) {
	c.drop(v.end)
	current := c.standing[v.key()]
	if current == nil || current.rank.status == corrected && current.rank.end > v.end {
		return
	}
	c.dropRepeats(current, v)
}
