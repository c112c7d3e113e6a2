package fhirclient

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net/url"
	"slices"

	"github.com/vigil-health/vigil/internal/format/fhir"
	"github.com/vigil-health/vigil/internal/format/limit"
	"github.com/vigil-health/vigil/internal/problem"
)

const (
	maxPages       = 1000
	maxSearchBytes = 128 << 20
	// maxSearchItems bounds the items in the lists of a search's resources, which cost far more decoded than written.
	maxSearchItems = 1_000_000
	maxNotes       = 100
)

// pageLimit allows as much for each byte of an answer as fhir.Limit does for each of a request.
var pageLimit = limit.JSON{Values: 4 * fhir.Limit.Values, Items: 4 * fhir.Limit.Items}

// cutShort has the issue codes by which a server says that it left matches out. Other warnings come with whole results too.
var cutShort = []string{"incomplete", "too-costly", "timeout", "throttled"}

// page is as much of a Bundle as a search needs.
type page struct {
	fhir.Base
	Total int
	Link  []fhir.Link
	Entry []struct{ Resource json.RawMessage }
}

// Resource is one that the server gave.
type Resource struct {
	fhir.Base
	Raw json.RawMessage
}

// Found is what a search gave. Its notes are the server's, and may hold patient data.
type Found struct {
	Resources []Resource
	Notes     []string
	// Total is how many matches the server last claimed, if it did. It may be an estimate.
	Total int

	items int
}

// Search follows every page. It fails rather than return a part, and then gives the notes alone.
func (c *Client) Search(ctx context.Context, kind fhir.Type, query url.Values) (Found, error) {
	address := c.Base.JoinPath(string(kind))
	address.RawQuery = query.Encode()
	var found Found
	if err := c.readPages(ctx, address, &found); err != nil {
		return Found{Notes: found.Notes}, err
	}
	return found, nil
}

func (c *Client) readPages(ctx context.Context, address *url.URL, found *Found) error {
	visited := map[string]bool{}
	seen := map[string]bool{}
	size := 0
	for {
		if visited[address.String()] || len(visited) == maxPages || size > maxSearchBytes {
			return problem.Permanent(CausePaging, fmt.Errorf("the pages repeat, or pass the limit of %d or %d MiB", maxPages, maxSearchBytes>>20))
		}
		visited[address.String()] = true
		page, err := c.page(ctx, address, len(visited) > 1)
		if err != nil {
			return err
		}
		found.Total = cmp.Or(page.Total, found.Total)
		// The whole page is read, so that none of the server's notes is missed.
		var failure error
		for _, entry := range page.Entry {
			size += len(entry.Resource)
			err := found.add(entry.Resource, seen)
			if failure == nil {
				failure = err
			}
		}
		if failure != nil {
			return failure
		}
		next := slices.IndexFunc(page.Link, func(link fhir.Link) bool { return link.Relation == "next" })
		if next < 0 {
			return nil
		}
		address, err = c.resolveLink(address, page.Link[next].URL)
		if err != nil {
			return err
		}
	}
}

func (c *Client) page(ctx context.Context, address *url.URL, later bool) (page, error) {
	var page page
	body, err := c.get(ctx, address)
	if later && errors.Is(err, ErrGone) {
		return page, problem.Retryable(CauseServer, errors.New("the link to a page has expired, so the search must start again"))
	}
	if err != nil {
		return page, err
	}
	err = fhir.ParseWithin(pageLimit, body, &page)
	if problem.Is(err, problem.KindTooLarge) {
		return page, tooLarge(err)
	}
	if err != nil || page.ResourceType != fhir.TypeBundle {
		return page, problem.Retryable(CauseServer, errors.New("the answer is not a whole Bundle in JSON"))
	}
	return page, nil
}

// tooLarge is permanent: the server would send the same again.
func tooLarge(err error) error {
	return problem.Permanent(CauseRefused, errors.New("an answer is too large: "+err.Error()))
}

func (f *Found) add(raw json.RawMessage, seen map[string]bool) error {
	if raw == nil {
		return nil
	}
	size, err := fhir.Limit.Check(raw)
	if err != nil {
		return tooLarge(err)
	}
	f.items += size.Items
	if f.items > maxSearchItems {
		return tooLarge(fmt.Errorf("the lists of a search's resources hold more than the limit of %d items between them", maxSearchItems))
	}
	var head fhir.Base
	err = json.Unmarshal(raw, &head)
	if err == nil && head.ResourceType == fhir.TypeOperationOutcome {
		return f.addNotes(raw)
	}
	if err != nil || head.ID == "" {
		return problem.Permanent(CauseRefused, errors.New("a search gave a resource with no id"))
	}
	address := fhir.Refer(head.ResourceType, head.ID).Reference
	if !seen[address] {
		seen[address] = true
		f.Resources = append(f.Resources, Resource{Base: head, Raw: raw})
	}
	return nil
}

// addNotes takes an OperationOutcome, and fails if that reports an error or missing results, or cannot be read.
func (f *Found) addNotes(raw json.RawMessage) error {
	var outcome struct {
		Issue []struct {
			fhir.Issue
			Details fhir.CodeableConcept
		}
	}
	// The issues that could be read are noted even if another could not.
	decodeErr := json.Unmarshal(raw, &outcome)
	reportsError := false
	isCutShort := false
	for _, issue := range outcome.Issue {
		isError := issue.Severity == "error" || issue.Severity == "fatal"
		if len(f.Notes) < maxNotes || isError && len(f.Notes) < 2*maxNotes {
			f.Notes = append(f.Notes, fmt.Sprintf("the server notes (%.20s): %.300s %.300s", issue.Severity, issue.Diagnostics, issue.Details.Text))
		}
		reportsError = reportsError || isError
		isCutShort = isCutShort || slices.Contains(cutShort, issue.Code)
	}
	if reportsError {
		return problem.Permanent(CauseRefused, errors.New("the server reports an error within its results; the acquisition log has it"))
	}
	if isCutShort {
		return problem.Permanent(CauseRefused, errors.New("the server warns that its results are not whole; the acquisition log has its words"))
	}
	if decodeErr != nil {
		return problem.Permanent(CauseRefused, decodeErr)
	}
	return nil
}
