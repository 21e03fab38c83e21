package main

import (
	"bufio"
	"context"
	"encoding/json"
	"fmt"
	"io"
	"math"
	"math/rand/v2"
	"runtime"
	"runtime/pprof"
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"
	"golang.org/x/sync/errgroup"
)

// maxSamples bounds the latencies kept, so that a long run of a tiny model does not distort peak memory.
const maxSamples = 1 << 18

type benchFlags struct {
	callFlags
	random      randomFlags
	duration    time.Duration
	concurrency uint16
	json        bool
	rounds      bool
	cpuProfile  string
}

// benchReport is what bench prints. Scripts read its JSON form.
type benchReport struct {
	Inputs         map[string]string `json:"inputs"`
	ISA            string            `json:"isa"`
	Threads        int               `json:"threads"`
	Concurrency    int               `json:"concurrency"`
	Calls          int               `json:"calls"`
	CallsPerSecond float64           `json:"calls_per_second"`
	MinMs          float64           `json:"min_ms"`
	MedianMs       float64           `json:"median_ms"`
	P90Ms          float64           `json:"p90_ms"`
	P99Ms          float64           `json:"p99_ms"`
	LoadMs         float64           `json:"load_ms"`
	AllocsPerCall  float64           `json:"allocs_per_call"`
	PeakRSSBytes   int64             `json:"peak_rss_bytes"`
}

func benchCommand() *cobra.Command {
	var f benchFlags
	cmd := &cobra.Command{
		Use:   "bench MODEL",
		Short: "Time a model's warm calls, on random inputs if none are given",
		Args:  oneModel,
		RunE:  func(cmd *cobra.Command, args []string) error { return f.run(cmd, args[0]) },
	}
	f.register(cmd)
	f.random.register(cmd)
	cmd.Flags().DurationVar(&f.duration, "duration", 2*time.Second, "the `TIME` to measure for")
	cmd.Flags().Uint16Var(&f.concurrency, "concurrency", 1, "call from `N` goroutines at once")
	cmd.Flags().BoolVar(&f.json, "json", false, "print one JSON object")
	cmd.Flags().BoolVar(&f.rounds, "rounds", false, "stay loaded, and for each line of seconds on standard input measure that long and print a line of JSON")
	cmd.Flags().StringVar(&f.cpuProfile, "cpuprofile", "", "write a pprof profile of the measured calls to `FILE`")
	return cmd
}

func (f *benchFlags) run(cmd *cobra.Command, path string) error {
	if f.concurrency == 0 || f.duration < 0 {
		return usagef("--concurrency must be at least 1, and --duration not negative")
	}
	c, err := f.prepare(cmd, path, &f.random)
	if err != nil {
		return err
	}
	defer c.model.Close()
	if f.rounds {
		return f.benchRounds(cmd, c)
	}
	stop := showProgress(cmd.ErrOrStderr(), "measuring", f.duration+f.duration/warmUpShare)
	report, err := f.bench(cmd.Context(), c)
	stop()
	switch {
	case err != nil:
		return err
	case f.json:
		return writeJSON(cmd.OutOrStdout(), report)
	}
	return report.print(cmd.OutOrStdout(), c)
}

// benchRounds lets a script alternate short measurements of several programs.
func (f *benchFlags) benchRounds(cmd *cobra.Command, c *call) error {
	report, callers, err := f.firstCall(cmd.Context(), c)
	if err != nil {
		return err
	}
	lines := bufio.NewScanner(cmd.InOrStdin())
	for lines.Scan() {
		duration, err := time.ParseDuration(strings.TrimSpace(lines.Text()) + "s")
		if err != nil {
			return usagef("%q is not a number of seconds", lines.Text())
		}
		if err := report.measure(callers, duration); err != nil {
			return err
		}
		if err := json.NewEncoder(cmd.OutOrStdout()).Encode(report); err != nil {
			return err
		}
	}
	return lines.Err()
}

func (f *benchFlags) firstCall(ctx context.Context, c *call) (*benchReport, []caller, error) {
	start := time.Now()
	if err := c.repeater(ctx)(); err != nil {
		return nil, nil, err
	}
	report := &benchReport{
		LoadMs: milliseconds(c.loadTime + time.Since(start)), Inputs: map[string]string{},
		ISA: c.model.Host().ISA(), Threads: c.model.Host().Threads(), Concurrency: int(f.concurrency),
	}
	for i, info := range c.callable.Inputs() {
		report.Inputs[info.Name] = c.inputs[i].DType().String() + c.inputs[i].Shape().String()
	}
	callers := make([]caller, f.concurrency)
	for i := range callers {
		callers[i] = caller{once: c.repeater(ctx), samples: make([]time.Duration, 0, maxSamples/len(callers))}
	}
	if err := c.callable.Warm(ctx, c.inputs...); err != nil {
		return nil, nil, err
	}
	runtime.GC() // What loading left behind would otherwise be collected during the measurement.
	return report, callers, nil
}

func (f *benchFlags) bench(ctx context.Context, c *call) (*benchReport, error) {
	report, callers, err := f.firstCall(ctx, c)
	if err != nil {
		return nil, err
	}
	if err := report.measure(callers, f.duration/warmUpShare); err != nil {
		return nil, err
	}
	if f.cpuProfile == "" {
		return report, report.measure(callers, f.duration)
	}
	return report, writeFile(f.cpuProfile, func(w io.Writer) error {
		if err := pprof.StartCPUProfile(w); err != nil {
			return err
		}
		defer pprof.StopCPUProfile()
		return report.measure(callers, f.duration)
	})
}

// caller makes calls one after another, and keeps a uniform sample of their latencies.
type caller struct {
	once    func() error
	calls   int
	samples []time.Duration
}

func (c *caller) callFor(duration time.Duration) error {
	calls, samples := 0, c.samples[:0] // Local, because callers are neighbours in memory.
	start := time.Now()
	for before := time.Duration(0); calls == 0 || before < duration; calls++ {
		if err := c.once(); err != nil {
			return err
		}
		after := time.Since(start)
		if len(samples) < cap(samples) {
			samples = append(samples, after-before)
		} else if i := rand.IntN(calls + 1); i < len(samples) {
			samples[i] = after - before
		}
		before = after
	}
	c.calls, c.samples = calls, samples
	return nil
}

func (r *benchReport) measure(callers []caller, duration time.Duration) error {
	var before, after runtime.MemStats
	var group errgroup.Group
	runtime.ReadMemStats(&before)
	start := time.Now()
	for i := range callers {
		group.Go(func() error { return callers[i].callFor(duration) })
	}
	if err := group.Wait(); err != nil {
		return err
	}
	elapsed := time.Since(start)
	runtime.ReadMemStats(&after)
	r.PeakRSSBytes = peakRSS()

	var samples []time.Duration
	r.Calls = 0
	for _, c := range callers {
		r.Calls += c.calls
		samples = append(samples, c.samples...)
	}
	slices.Sort(samples)
	percentile := func(share float64) float64 {
		return milliseconds(samples[int(math.Round(share*float64(len(samples)-1)))])
	}
	r.MinMs = percentile(0)
	r.MedianMs = percentile(0.5)
	r.P90Ms = percentile(0.9)
	r.P99Ms = percentile(0.99)
	r.CallsPerSecond = float64(r.Calls) / max(elapsed, 1).Seconds()
	r.AllocsPerCall = float64(after.Mallocs-before.Mallocs) / float64(r.Calls)
	return nil
}

func milliseconds(d time.Duration) float64 { return float64(d) / float64(time.Millisecond) }

func (r *benchReport) print(w io.Writer, c *call) error {
	out := newTable(w)
	for _, info := range c.callable.Inputs() {
		out.row("input", info.Name+" "+r.Inputs[info.Name])
	}
	out.row("setup", fmt.Sprintf("%s, threads %d, concurrency %d", r.ISA, r.Threads, r.Concurrency))
	out.row("first answer", fmt.Sprintf("%.1f ms after opening the files", r.LoadMs))
	out.row("latency", fmt.Sprintf("min %.4g ms, median %.4g ms, p90 %.4g ms, p99 %.4g ms", r.MinMs, r.MedianMs, r.P90Ms, r.P99Ms))
	out.row("throughput", fmt.Sprintf("%.1f calls/s over %d calls", r.CallsPerSecond, r.Calls))
	out.row("allocations", fmt.Sprintf("%.1f per call", r.AllocsPerCall))
	if r.PeakRSSBytes > 0 {
		out.row("peak memory", fmt.Sprintf("%.1f MiB", float64(r.PeakRSSBytes)/(1<<20)))
	}
	return out.Flush()
}
