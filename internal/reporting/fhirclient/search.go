package fhirclient

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net/url"
	"slices"

	"github.com/vigil-health/vigil/internal/format/fhir"
	"github.com/vigil-health/vigil/internal/problem"
)

const (
	maxPages       = 1000
	maxSearchBytes = 128 << 20
)

// Resource is one that the server gave.
type Resource struct {
	fhir.Base
	Raw json.RawMessage
}

// Found is what a search gave. Its notes are the server's, and may hold patient data.
type Found struct {
	Resources []Resource
	Notes     []string
}

// Search follows every page. It fails rather than return a part, and then gives the notes alone.
func (c *Client) Search(ctx context.Context, kind fhir.Type, query url.Values) (found Found, err error) {
	address := c.Base.JoinPath(string(kind))
	address.RawQuery = query.Encode()
	visited, seen, size := map[string]bool{}, map[string]bool{}, 0
	for address != nil && err == nil {
		if visited[address.String()] || len(visited) == maxPages || size > maxSearchBytes {
			err = problem.Permanent(CausePaging, fmt.Errorf("the pages repeat, or pass the limit of %d or %d MiB", maxPages, maxSearchBytes>>20))
			break
		}
		visited[address.String()] = true
		var page fhir.Bundle
		if page, err = c.page(ctx, address, len(visited) > 1); err != nil {
			break
		}
		for _, entry := range page.Entry {
			size, err = size+len(entry.Resource), errors.Join(err, found.add(entry.Resource, seen))
		}
		if next := slices.IndexFunc(page.Link, func(link fhir.Link) bool { return link.Relation == "next" }); next < 0 || err != nil {
			address = nil
		} else {
			address, err = c.own(address, page.Link[next].URL)
		}
	}
	if err != nil {
		found.Resources = nil
	}
	return found, err
}

func (c *Client) page(ctx context.Context, address *url.URL, later bool) (page fhir.Bundle, err error) {
	body, err := c.get(ctx, address)
	if later && errors.Is(err, ErrGone) {
		return page, problem.Retryable(CauseServer, errors.New("the link to a page has expired, so the search must start again"))
	} else if err == nil && (fhir.Parse(body, &page) != nil || page.ResourceType != fhir.TypeBundle) {
		err = problem.Retryable(CauseServer, errors.New("the answer is not a whole Bundle in JSON"))
	}
	return page, err
}

func (f *Found) add(raw json.RawMessage, seen map[string]bool) error {
	var head fhir.Base
	if raw == nil {
		return nil
	} else if json.Unmarshal(raw, &head) != nil || head.ID == "" && head.ResourceType != fhir.TypeOperationOutcome {
		return problem.Permanent(CauseRefused, errors.New("a search gave a resource with no id"))
	}
	if head.ResourceType != fhir.TypeOperationOutcome {
		if key := fhir.Refer(head.ResourceType, head.ID).Reference; !seen[key] {
			seen[key], f.Resources = true, append(f.Resources, Resource{head, raw})
		}
		return nil
	}
	var outcome struct {
		Issue []struct {
			fhir.Issue
			Details fhir.CodeableConcept
		}
	}
	err := json.Unmarshal(raw, &outcome)
	for _, issue := range outcome.Issue {
		f.Notes = append(f.Notes, fmt.Sprintf("the server notes (%.20s): %.300s %.300s", issue.Severity, issue.Diagnostics, issue.Details.Text))
		if issue.Severity == "error" || issue.Severity == "fatal" {
			err = errors.New("the server reports an error within its results; the acquisition log has it")
		}
	}
	if err != nil {
		return problem.Permanent(CauseRefused, err)
	}
	return nil
}
