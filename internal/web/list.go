package web

import (
	"encoding/base64"
	"encoding/json"

	"github.com/vigil-health/vigil/internal/problem"
)

// ListParams are the query parameters of every list.
type ListParams struct {
	Limit  int32  `query:"limit" default:"100" minimum:"1" maximum:"1000"`
	Cursor string `query:"cursor" doc:"The next of the previous page."`
}

// List is one page of items.
type List[T any] struct {
	Items []T     `json:"items"`
	Next  *string `json:"next" doc:"The cursor of the next page; null on the last."`
}

// Fetch is how many rows to ask for: one more than the limit shows whether a page follows.
func (p ListParams) Fetch() int32 { return p.Limit + 1 }

// After reads the position in a cursor; with none, it leaves the start as it is.
func After[Position any](params ListParams, start Position) (Position, error) {
	if params.Cursor == "" {
		return start, nil
	}
	encoded, err := base64.RawURLEncoding.DecodeString(params.Cursor)
	if err != nil || json.Unmarshal(encoded, &start) != nil {
		return start, problem.Invalid("cursor", "not a cursor that this list gave")
	}
	return start, nil
}

// Paginate turns the rows of a query for params.Fetch() into a page.
func Paginate[Row, Item, Position any](params ListParams, rows []Row, view func(Row) Item, position func(Row) Position) (List[Item], error) {
	list := List[Item]{Items: make([]Item, min(len(rows), int(params.Limit)))}
	for i := range list.Items {
		list.Items[i] = view(rows[i])
	}
	if len(rows) == len(list.Items) {
		return list, nil
	}
	next, err := Cursor(position(rows[len(list.Items)-1]))
	list.Next = next
	return list, err
}

// Cursor writes a position for After to read.
func Cursor[Position any](position Position) (*string, error) {
	encoded, err := json.Marshal(position)
	return new(base64.RawURLEncoding.EncodeToString(encoded)), err
}

// ListPage makes one page from a query for the params.Fetch() rows that follow a position.
func ListPage[Row, Item, Position any](
	params ListParams, start Position, view func(Row) Item, position func(Row) Position, query func(after Position) ([]Row, error),
) (List[Item], error) {
	after, err := After(params, start)
	if err != nil {
		return List[Item]{}, err
	}
	rows, err := query(after)
	if err != nil {
		return List[Item]{}, err
	}
	return Paginate(params, rows, view, position)
}

// Page is ListPage as a route's reply.
func Page[Row, Item, Position any](
	params ListParams, start Position, view func(Row) Item, position func(Row) Position, query func(after Position) ([]Row, error),
) (*Reply[List[Item]], error) {
	return ReplyWith(ListPage(params, start, view, position, query))
}

// Itself is the view of a row that is shown as it is.
func Itself[Row any](row Row) Row { return row }
