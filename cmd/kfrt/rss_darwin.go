package main

import "syscall"

// peakRSS returns the most memory that the process has had resident, or 0 if that is unknown.
func peakRSS() int64 {
	var usage syscall.Rusage
	_ = syscall.Getrusage(syscall.RUSAGE_SELF, &usage)
	return usage.Maxrss
}
