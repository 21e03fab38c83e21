package main

import (
	"cmp"
	"fmt"
	"io"
	"maps"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/spf13/cobra"

	"github.com/kfrt/kfrt"
	"github.com/kfrt/kfrt/tensor"
)

// maxTraceEvents keeps a trace small enough for a browser.
const maxTraceEvents = 100_000

type profileFlags struct {
	callFlags
	random   randomFlags
	duration time.Duration
	top      uint32
	trace    string
}

func profileCommand() *cobra.Command {
	var f profileFlags
	cmd := &cobra.Command{
		Use:   "profile MODEL",
		Short: "Show where a model's time goes, by op and by node",
		Args:  oneModel,
		RunE:  func(cmd *cobra.Command, args []string) error { return f.run(cmd, args[0]) },
	}
	f.register(cmd)
	f.random.register(cmd)
	cmd.Flags().DurationVar(&f.duration, "duration", time.Second, "the `TIME` to measure for")
	cmd.Flags().Uint32Var(&f.top, "top", 20, "list the `N` slowest nodes; 0 lists all")
	cmd.Flags().StringVar(&f.trace, "trace", "", "write a Chrome trace, which Perfetto opens, to `FILE`")
	return cmd
}

func (f *profileFlags) run(cmd *cobra.Command, path string) error {
	p := new(profile)
	c, err := f.prepare(cmd, path, &f.random, kfrt.WithTracer(p.record), kfrt.WithRemarks(p.note))
	if err != nil {
		return err
	}
	defer c.model.Close()
	stop := showProgress(cmd.ErrOrStderr(), "profiling", f.duration+f.duration/warmUpShare)
	err = p.measure(c.repeater(cmd.Context()), f.duration)
	stop()
	if err != nil {
		return err
	}
	if f.trace != "" {
		if err := writeFile(f.trace, func(w io.Writer) error { return writeTrace(w, p.events) }); err != nil {
			return err
		}
	}
	return p.print(cmd.OutOrStdout(), int(f.top))
}

// profile adds up the kernel runs of some calls.
type profile struct {
	mu sync.Mutex
	// nodes is nil while warming up.
	nodes   map[nodeKey]*cost
	events  []kfrt.TraceEvent
	remarks []kfrt.Remark
	calls   int
	elapsed time.Duration
}

type nodeKey struct{ node, op string }

// cost is the total of one node, or of all the nodes of an op.
type cost struct {
	nodeKey
	shapes string
	runs   int
	time   time.Duration
	flops  int64
}

func (p *profile) measure(once func() error, duration time.Duration) (err error) {
	if err := once(); err != nil { // The first call also compiles for these shapes.
		return err
	}
	if _, err := repeatFor(duration/warmUpShare, once); err != nil {
		return err
	}
	p.mu.Lock()
	p.nodes = map[nodeKey]*cost{}
	p.mu.Unlock()
	start := time.Now()
	p.calls, err = repeatFor(duration, once)
	p.elapsed = time.Since(start)
	return err
}

func (p *profile) record(event kfrt.TraceEvent) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.nodes == nil {
		return
	}
	key := nodeKey{event.Node, event.Op}
	if p.nodes[key] == nil {
		p.nodes[key] = &cost{nodeKey: key, shapes: shapesOf(event)}
	}
	p.nodes[key].add(cost{runs: 1, time: event.End.Sub(event.Start), flops: event.Flops})
	if len(p.events) < maxTraceEvents {
		p.events = append(p.events, event)
	}
}

func (c *cost) add(other cost) {
	c.runs += other.runs
	c.time += other.time
	c.flops += other.flops
}

func shapesOf(event kfrt.TraceEvent) string {
	join := func(shapes []tensor.Shape) string {
		const shown = 3
		var texts []string
		for _, shape := range shapes[:min(shown, len(shapes))] {
			texts = append(texts, shape.String())
		}
		if len(shapes) > shown {
			texts = append(texts, "...")
		}
		return strings.Join(texts, " ")
	}
	return join(event.Inputs) + " -> " + join(event.Outputs)
}

func (p *profile) print(w io.Writer, top int) error {
	var total cost
	ops := map[nodeKey]*cost{}
	for _, node := range p.nodes {
		key := nodeKey{op: node.op}
		ops[key] = cmp.Or(ops[key], &cost{nodeKey: key})
		ops[key].add(*node)
		total.add(*node)
	}
	perCall := func(d time.Duration) string { return fmt.Sprintf("%9.4f", milliseconds(d)/float64(p.calls)) }
	figures := func(c *cost) []any {
		speed := "-"
		if c.flops > 0 && c.time > 0 {
			speed = fmt.Sprintf("%.1f", float64(c.flops)/float64(c.time.Nanoseconds()))
		}
		share := fmt.Sprintf("%5.1f%%", 100*float64(c.time)/float64(max(total.time, 1)))
		return []any{perCall(c.time), share, fmt.Sprintf("%7s", speed), fmt.Sprintf("%5d", c.runs/p.calls), c.op}
	}
	heading := []any{"  ms/call", " share", "GFLOP/s", " runs", "op"}

	fmt.Fprintf(w, "%d calls of %s ms each, tracing included; kernels take %s ms\n\n",
		p.calls, strings.TrimSpace(perCall(p.elapsed)), strings.TrimSpace(perCall(total.time)))
	out := newTable(w)
	out.row(heading...)
	for _, op := range slowestFirst(ops) {
		out.row(figures(op)...)
	}
	out.row()
	out.row(append(heading, "shapes", "node")...)
	for i, node := range slowestFirst(p.nodes) {
		if top > 0 && i == top {
			out.row(fmt.Sprintf("and %d more nodes; --top 0 lists all", len(p.nodes)-top))
			break
		}
		out.row(append(figures(node), node.shapes, shortName(node.node))...)
	}
	if err := out.Flush(); err != nil {
		return err
	}
	return p.printRemarks(w, total.time)
}

// shortName leaves out the scope of every inlined call.
func shortName(node string) string { return strings.ReplaceAll(node, "StatefulPartitionedCall/", "") }

func slowestFirst(costs map[nodeKey]*cost) []*cost {
	return slices.SortedFunc(maps.Values(costs), func(a, b *cost) int {
		return cmp.Or(cmp.Compare(b.time, a.time), cmp.Compare(a.node, b.node), cmp.Compare(a.op, b.op))
	})
}
