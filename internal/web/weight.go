package web

import (
	"github.com/vigil-health/vigil/internal/format/limit"
	"github.com/vigil-health/vigil/internal/problem"
)

// routeLimit is the most that a Route's body may hold. 10,000 readings are 10,000 items and at most 70,000 values.
var routeLimit = limit.JSON{Values: 250_000, Items: 50_000}

// An ordinary body has more than these bytes for each item of a list and each value.
const (
	bytesPerItem  = 64
	bytesPerValue = 12
)

// weigh counts a body before anything is built from it, and gives the size of an ordinary one that would cost as much.
// A few kilobytes of empty objects must take their turn as the large request that they are.
func weigh(body []byte, most limit.JSON) (int64, error) {
	count, err := most.Check(body)
	if err != nil {
		return 0, problem.Within("body", err)
	}
	return int64(max(len(body), count.Items*bytesPerItem, count.Values*bytesPerValue)), nil
}
