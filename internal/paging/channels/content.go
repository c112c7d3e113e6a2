package channels

import (
	"strings"

	"github.com/vigil-health/vigil/internal/clinical/escalation"
	"github.com/vigil-health/vigil/internal/paging/pager"
)

type link struct {
	Href string `json:"href"`
	Text string `json:"text"`
}

func linksOf(page pager.Page) (links []link) {
	if page.Link != "" {
		links = append(links, link{page.Link, "Answer in Vigil"})
	}
	if page.Chart != "" {
		links = append(links, link{page.Chart, "Chart"})
	}
	return links
}

// forWhom is the first line of a page that others may read too.
func forWhom(page pager.Page) string {
	if page.Kind == escalation.Test {
		return ""
	}
	return "For " + pager.Clip(strings.Join(strings.Fields(page.Person.Name), " "), 100) + ".\n"
}
