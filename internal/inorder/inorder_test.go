package inorder_test

import (
	"iter"
	"runtime"
	"slices"
	"sync/atomic"
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/vigil-health/vigil/internal/inorder"
)

func TestResultsKeepTheirOrderThoughALaterOneIsReadyFirst(t *testing.T) {
	secondIsDone := make(chan struct{})
	results := inorder.Map(slices.Values([]int{1, 2, 3}), func(n int) int {
		switch n {
		case 1:
			<-secondIsDone
		case 2:
			close(secondIsDone)
		}
		return 10 * n
	})
	assert.Equal(t, []int{10, 20, 30}, slices.Collect(results))
}

func TestEndlessWorkRunsOnlyALittleAheadAndStopsWithTheLoop(t *testing.T) {
	var started, running atomic.Int64
	endless := func(yield func(int) bool) {
		running.Add(1)
		defer running.Add(-1)
		for yield(0) {
			runtime.Gosched()
		}
	}
	taken := 0
	for range inorder.Flatten(endless, func(int) iter.Seq[int] {
		started.Add(1)
		return endless
	}) {
		taken++
		if taken == 1000 {
			break
		}
	}
	assert.Zero(t, running.Load())
	assert.LessOrEqual(t, started.Load(), int64(2*runtime.GOMAXPROCS(0)+1))
}
