// Package memorytest measures what work costs in memory.
package memorytest

import "runtime"

// Allocated is the MiB that the whole process allocates during some work, which its peak cannot exceed.
// The test must not be parallel.
func Allocated(work func()) int {
	var before, after runtime.MemStats
	runtime.ReadMemStats(&before)
	work()
	runtime.ReadMemStats(&after)
	return int((after.TotalAlloc - before.TotalAlloc) >> 20)
}
