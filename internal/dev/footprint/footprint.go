// Package footprint measures what processes use, for benchmarks. It reads Linux's /proc, and elsewhere gives zeros.
package footprint

import (
	"time"

	"github.com/prometheus/procfs"
)

// Use is what has been used so far.
type Use struct {
	CPU time.Duration
	// Bytes are resident, with memory that several processes share divided between them.
	Bytes uint64
	// PeakBytes is the most that the largest process has had resident.
	PeakBytes uint64
}

// Of measures one process.
func Of(pid int) (use Use) {
	process, err := procfs.NewProc(pid)
	if err != nil {
		return use
	}
	// A process that ends meanwhile counts for nothing.
	stat, _ := process.Stat()
	status, _ := process.NewStatus()
	memory, _ := process.ProcSMapsRollup()
	return Use{time.Duration(stat.CPUTime() * float64(time.Second)), memory.Pss, status.VmHWM}
}

// OfGroup measures a server that has many processes, by their group's leader.
func OfGroup(leader int) (total Use) {
	all, _ := procfs.AllProcs()
	for _, process := range all {
		stat, err := process.Stat()
		if err != nil { // it has ended
			continue
		}
		if stat.PGRP == leader || stat.PPID == leader {
			use := Of(process.PID)
			total.CPU += use.CPU
			total.Bytes += use.Bytes
			total.PeakBytes = max(total.PeakBytes, use.PeakBytes)
		}
	}
	return total
}
