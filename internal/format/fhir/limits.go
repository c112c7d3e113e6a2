package fhir

import (
	"fmt"

	"github.com/vigil-health/vigil/internal/format/limit"
	"github.com/vigil-health/vigil/internal/problem"
)

// Limit is the most that one text may hold. 8 MiB of real resources have about a third of it.
var Limit = limit.JSON{Values: 1_000_000, Items: 200_000}

const (
	// maxResults bounds the resources and components of one text, each of which may become a row.
	maxResults = 20_000
	// Each component is read in the light of the Observation's other lists.
	maxComponents = 1000
	maxDescribing = 100
	longestShared = 1000
)

// contents is what of a resource can become rows.
type contents struct {
	Component []struct{}
	Contained []*contents `json:"contained,case:strict"`
	Entry     []struct{ Resource *contents }
}

func (c *contents) results() int {
	if c == nil {
		return 0
	}
	count := len(c.Component) + len(c.Contained) + len(c.Entry)
	for i := range c.Contained {
		count += c.Contained[i].results()
	}
	for i := range c.Entry {
		count += c.Entry[i].Resource.results()
	}
	return count
}

// CheckResults refuses a text that is past Limit, or has too many resources and components. It finds no other fault.
func CheckResults(data []byte) error {
	// Each is an item of a list, and an item takes two bytes, so few texts need a closer look.
	if len(data) <= 2*maxResults {
		return nil
	}
	size, err := Limit.Check(data)
	if err != nil || size.Items <= maxResults {
		return err
	}
	var all contents
	_ = parse(data, &all) // whoever reads the text reports what is malformed
	if count := all.results(); count > maxResults {
		return problem.TooLarge("", "%d entries, contained resources and components are more than the limit of %d", count, maxResults)
	}
	return nil
}

// CheckSize refuses an Observation that would take too long to read.
func (o *Observation) CheckSize() error {
	if len(o.Components) > maxComponents {
		return problem.TooLarge("component", "%d components are more than the limit of %d", len(o.Components), maxComponents)
	}
	describing := len(o.Performer) + len(o.Meta.Tag) + len(o.Category)
	for _, category := range o.Category {
		describing += len(category.Coding)
	}
	if describing > maxDescribing && len(o.Components) > 0 {
		return problem.TooLarge("", "an Observation with components has at most %d performers, tags, categories and codings of them", maxDescribing)
	}
	return nil
}

// clip bounds the words that an Observation gives to every one of its rows.
func clip(words string) string {
	if len(words) <= longestShared {
		return words
	}
	return fmt.Sprintf("%.*s", longestShared, words)
}
