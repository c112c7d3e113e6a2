// Package inorder does work on every core, and gives the results in the order of their inputs.
package inorder

import (
	"iter"
	"runtime"
	"sync"
)

// Map gives one result for each input. See Flatten.
func Map[In, Out any](inputs iter.Seq[In], work func(In) Out) iter.Seq[Out] {
	return Flatten(inputs, func(input In) iter.Seq[Out] {
		return func(yield func(Out) bool) { yield(work(input)) }
	})
}

// Flatten gives each input's results, as they become ready. It runs only a little ahead of whoever takes
// them, so memory does not grow with the inputs. When the loop over it ends, so has all that it started.
func Flatten[In, Out any](inputs iter.Seq[In], work func(In) iter.Seq[Out]) iter.Seq[Out] {
	const resultsAhead = 8
	return func(yield func(Out) bool) {
		var running sync.WaitGroup
		defer running.Wait()
		stop := make(chan struct{})
		defer close(stop)

		jobs := make(chan chan Out, 2*runtime.GOMAXPROCS(0))
		running.Go(func() {
			for input := range inputs {
				results := make(chan Out, resultsAhead)
				if !send(jobs, results, stop) {
					return
				}
				running.Go(func() { sendAll(results, work(input), stop) })
			}
			close(jobs)
		})
		for results := range jobs {
			for result := range results {
				if !yield(result) {
					return
				}
			}
		}
	}
}

// sendAll does not defer its close, or a panic could pass for the end of the results.
func sendAll[T any](to chan<- T, values iter.Seq[T], stop <-chan struct{}) {
	for value := range values {
		if !send(to, value, stop) {
			return
		}
	}
	close(to)
}

func send[T any](to chan<- T, value T, stop <-chan struct{}) (sent bool) {
	select {
	case to <- value:
		return true
	case <-stop:
		return false
	}
}
