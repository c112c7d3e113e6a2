// Package memorytest measures what work costs in memory.
package memorytest

import (
	"runtime"
	"runtime/debug"
	"slices"
	"testing"
)

// Allocated is the MiB that the whole process allocates during some work, which its peak cannot exceed.
// The test must not be parallel.
func Allocated(work func()) int {
	var before, after runtime.MemStats
	runtime.ReadMemStats(&before)
	work()
	runtime.ReadMemStats(&after)
	return int((after.TotalAlloc - before.TotalAlloc) >> 20)
}

// SkipUnderRace is for a test of memory: the race detector has much of its own, and makes a growing buffer allocate twice.
func SkipUnderRace(t testing.TB) {
	build, _ := debug.ReadBuildInfo()
	if slices.Contains(build.Settings, debug.BuildSetting{Key: "-race", Value: "true"}) {
		t.Skip("the race detector's memory would be measured")
	}
}
