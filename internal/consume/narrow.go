package consume

import (
	"errors"
	"slices"
)

// narrowed is what one failed attempt shows about its batch.
type narrowed struct {
	// refused are the records that the handler named as bad.
	refused Refusals
	// culprit is the record that caused the error, once it is the only one that can have.
	culprit *Record
	// rest are the batches to try next, in order. They hold neither of the above.
	rest [][]*Record
}

// narrow is one step of the search for the bad records in a batch that is not empty.
// If the error does not say which they are, the batch is halved.
func narrow(batch []*Record, err error) narrowed {
	if refused := refusalsIn(batch, err); len(refused) > 0 {
		others := without(batch, func(record *Record) bool { return refused[record] != nil })
		return narrowed{refused: refused, rest: [][]*Record{others}}
	}
	if blamed, known := errors.AsType[blame](err); known {
		untried := batch[slices.Index(batch, blamed.record)+1:]
		return narrowed{culprit: blamed.record, rest: [][]*Record{untried}}
	}
	if len(batch) == 1 {
		return narrowed{culprit: batch[0]}
	}
	half := len(batch) / 2
	return narrowed{rest: [][]*Record{batch[:half], batch[half:]}}
}

func refusalsIn(batch []*Record, err error) Refusals {
	named, _ := errors.AsType[Refusals](err)
	refused := Refusals{}
	for _, record := range batch {
		if named[record] != nil {
			refused[record] = named[record]
		}
	}
	return refused
}

// pending leaves out the records that are already durable, and the batches that then have none.
func pending(batches ...[]*Record) [][]*Record {
	var left [][]*Record
	for _, batch := range batches {
		records := without(batch, (*Record).Durable)
		if len(records) > 0 {
			left = append(left, records)
		}
	}
	return left
}

// blame names the record that failed, so that the failure counts as its attempt however large the batch.
type blame struct {
	error
	record *Record
}

func (b blame) Unwrap() error { return b.error }
