package main

import (
	"fmt"
	"io"
	"math"
	"runtime"
	"strings"
	"time"

	"github.com/klauspost/cpuid/v2"
)

// report gathers what the experiments find.
type report struct {
	findings []string
	rows     []*row
	// capacity is the requests a second that the server answers on resnet50.
	capacity float64
	periods  []period
}

func (r *report) add(what, goal, format string, figures ...any) {
	r.findings = append(r.findings, fmt.Sprintf("| %s | %s | %s |\n", what, goal, fmt.Sprintf(format, figures...)))
}

func (r *report) print(w io.Writer, duration time.Duration) {
	fmt.Fprintf(w, "CPU: %s, %d cores, which the server and the load share. Each row ran for %v.\n\n", cpuid.CPU.BrandName, runtime.NumCPU(), duration)
	fmt.Fprint(w, "| What | Goal | Measured |\n|---|---|---|\n", strings.Join(r.findings, ""))

	fmt.Fprint(w, "\n| Workload | Server | Protocol | Clients | Requests/s | Server's CPU, µs | Load's CPU, µs | Median, ms | p99, ms |\n")
	fmt.Fprint(w, "|---|---|---|--:|--:|--:|--:|--:|--:|\n")
	for _, m := range r.rows {
		fmt.Fprintf(w, "| `%s` | %s | %s | %d | %s | %s | %s | %s | %s |\n", m.workload, m.server, m.form, m.clients, figure(m.perSecond()),
			figure(1e6*m.cpuPerCall()), figure(1e6*m.loadCPU/m.calls), figure(percentile(m.latencies, 0.5)), figure(percentile(m.latencies, 0.99)))
	}

	fmt.Fprintf(w, "\n`resnet50` at %s requests a second, %d times its capacity, half over gRPC and half over REST:\n\n",
		figure(overloadFactor*r.capacity), overloadFactor)
	fmt.Fprint(w, "| Until | Answered | Refused | Neither | p99 of answers, ms | p99 of refusals, ms | Peak memory, MiB |\n")
	fmt.Fprint(w, "|--:|--:|--:|--:|--:|--:|--:|\n")
	for _, p := range r.periods {
		fmt.Fprintf(w, "| %g s | %d | %d | %d | %s | %s | %d |\n", p.end.Seconds(), len(p.answered), len(p.refused), p.failed,
			figure(percentile(p.answered, 0.99)), figure(percentile(p.refused, 0.99)), p.peakBytes>>20)
	}
}

// figure has three digits or no fraction. It is empty for what was not measured.
func figure(x float64) string {
	switch {
	case x == 0 || math.IsNaN(x):
		return ""
	case x >= 100:
		return fmt.Sprintf("%.0f", x)
	}
	return fmt.Sprintf("%.3g", x)
}
