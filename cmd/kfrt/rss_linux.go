package main

import (
	"fmt"
	"os"
	"strings"
)

// peakRSS returns the most memory that the process has had resident, or 0 if that is unknown.
// getrusage would also count the parent process from before exec.
func peakRSS() int64 {
	report, _ := os.ReadFile("/proc/self/status")
	_, line, _ := strings.Cut(string(report), "VmHWM:")
	var kibibytes int64
	_, _ = fmt.Sscan(line, &kibibytes)
	return kibibytes << 10
}
