package board

import (
	"net/http"
	"slices"
	"strconv"

	"github.com/google/uuid"

	"github.com/vigil-health/vigil/internal/problem"
	"github.com/vigil-health/vigil/internal/web"
)

// The lengths of the board's lists.
const (
	shortList = 50
	longList  = 100
	// wholeList is for the lists that have no next page.
	wholeList = 1000
)

// listParams continue from the request's cursor.
func listParams(r *http.Request, limit int32) web.ListParams {
	return web.ListParams{Limit: limit, Cursor: r.URL.Query().Get("cursor")}
}

// pathID reads the id in a page's address.
func pathID(r *http.Request, of string) (uuid.UUID, error) {
	id, err := uuid.Parse(r.PathValue("id"))
	if err != nil {
		return id, problem.NotFound("there is no such %s", of)
	}
	return id, nil
}

// chosenNumber reads a query parameter that a row of tabs sets.
func chosenNumber(r *http.Request, name string, choices []int, usual int) int {
	chosen, err := strconv.Atoi(r.URL.Query().Get(name))
	if err != nil || !slices.Contains(choices, chosen) {
		return usual
	}
	return chosen
}
