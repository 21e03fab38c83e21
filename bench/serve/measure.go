package main

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"math"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strconv"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/kfrt/kfrt/tensor"
)

// rounds is how often the rows that are compared take turns, so that a slow spell of the machine falls on all.
const rounds = 3

// row is one way to call one model, and what has been measured of it.
type row struct {
	workload, server, form string
	clients                int
	// turn adds that much time to the totals.
	turn func(time.Duration) error

	calls, seconds, serverCPU, loadCPU float64
	latencies                          []time.Duration
	requestBytes                       int
}

func (r *row) perSecond() float64  { return r.calls / r.seconds }
func (r *row) cpuPerCall() float64 { return r.serverCPU / r.calls }

// percentile is in milliseconds, and NaN if there is no latency.
func percentile(latencies []time.Duration, share float64) float64 {
	if len(latencies) == 0 {
		return math.NaN()
	}
	slices.Sort(latencies)
	return latencies[int(share*float64(len(latencies)-1))].Seconds() * 1e3
}

// measure warms the rows up, and then gives each the bench's duration.
func (b *bench) measure(rows []*row) error {
	for round := range rounds + 1 {
		for _, r := range rows {
			before := *r
			duration := b.duration / rounds
			if round == 0 {
				duration /= 2
			}
			if err := r.turn(duration); err != nil {
				return fmt.Errorf("%s on %s, %s: %w", r.workload, r.server, r.form, err)
			}
			if round == 0 {
				*r = before
			}
		}
	}
	return nil
}

// closedLoop has each client call again as soon as it has its answer. pid is the process that does the work.
func (r *row) closedLoop(pid int, duration time.Duration, call func(client int) error) error {
	latencies := make([][]time.Duration, r.clients)
	serverBefore := cpuSeconds(pid)
	loadBefore := cpuSeconds(os.Getpid())
	start := time.Now()
	var clients errgroup.Group
	for i := range r.clients {
		clients.Go(func() error {
			for sent := time.Since(start); len(latencies[i]) == 0 || sent < duration; {
				if err := call(i); err != nil {
					return err
				}
				answered := time.Since(start)
				latencies[i] = append(latencies[i], answered-sent)
				sent = answered
			}
			return nil
		})
	}
	err := clients.Wait()
	r.seconds += time.Since(start).Seconds()
	r.serverCPU += cpuSeconds(pid) - serverBefore
	if pid != os.Getpid() {
		r.loadCPU += cpuSeconds(os.Getpid()) - loadBefore
	}
	r.latencies = append(r.latencies, slices.Concat(latencies...)...)
	r.calls = float64(len(r.latencies))
	return err
}

// networkRow has the clients send the samples, each its own.
func networkRow(name string, p *process, form protocol, clients int, samples []sample) *row {
	r := &row{workload: name, server: p.label, form: string(form), clients: clients}
	r.turn = func(duration time.Duration) error {
		c, err := p.dial(form)
		if err != nil {
			return err
		}
		defer c.Close()
		requests := make([][]byte, min(clients, len(samples)))
		for i := range requests {
			requests[i], err = tryRequest(c, form, samples[i])
			if err != nil {
				return err
			}
		}
		r.requestBytes = len(requests[0])
		return r.closedLoop(p.cmd.Process.Pid, duration, func(i int) error {
			_, err := c.send(requests[i%len(requests)])
			return err
		})
	}
	return r
}

// tryRequest encodes a request, and checks the answer to it.
func tryRequest(c client, form protocol, s sample) ([]byte, error) {
	request, err := form.encode(s)
	if err != nil {
		return nil, err
	}
	reply, err := c.send(request)
	if err != nil {
		return nil, err
	}
	got, err := form.decode(reply, len(s.want))
	if err != nil {
		return nil, err
	}
	return request, s.check(got)
}

// libraryRow has goroutines of this process call the model.
func libraryRow(w *workload, label string, clients int, call func(context.Context, ...*tensor.Tensor) ([]*tensor.Tensor, error)) *row {
	r := &row{workload: w.name, server: label, form: "in process", clients: clients}
	r.turn = func(duration time.Duration) error {
		return r.closedLoop(os.Getpid(), duration, func(i int) error {
			s := w.samples[i%len(w.samples)]
			outputs, err := call(context.Background(), s.inputs...)
			if err != nil {
				return err
			}
			defer outputs[0].Release()
			return s.check(tensor.Flat[float32](outputs[0]))
		})
	}
	return r
}

// commandRow runs kfrt bench. That reports no CPU time, so we watch how many cores it keeps busy while it measures.
func (b *bench) commandRow(w *workload, clients int) *row {
	r := &row{workload: w.name, server: "`kfrt bench`", form: "in process", clients: clients}
	r.turn = func(duration time.Duration) error {
		var out bytes.Buffer
		cmd := exec.Command(b.kfrt, "bench", w.model(), "--inputs", filepath.Join(w.folder, "inputs.npz"), "--json",
			"--duration", duration.String(), "--concurrency", strconv.Itoa(clients))
		cmd.Stdout = &out
		cores, err := busyCores(cmd, duration)
		if err != nil {
			return err
		}
		var result struct {
			Calls     float64 `json:"calls"`
			PerSecond float64 `json:"calls_per_second"`
		}
		err = json.Unmarshal(out.Bytes(), &result)
		r.calls += result.Calls
		r.seconds += result.Calls / result.PerSecond
		r.serverCPU += cores * result.Calls / result.PerSecond
		return err
	}
	return r
}

// busyCores runs a command, and returns its CPU time per second over that much of its end.
func busyCores(cmd *exec.Cmd, last time.Duration) (float64, error) {
	type reading struct {
		when time.Time
		cpu  float64
	}
	if err := cmd.Start(); err != nil {
		return 0, err
	}
	var readings []reading
	for ; ; time.Sleep(10 * time.Millisecond) {
		stat, err := statOf(cmd.Process.Pid)
		if err != nil {
			return 0, errors.Join(err, cmd.Wait())
		}
		readings = append(readings, reading{time.Now(), stat.CPUTime()})
		if stat.State == "Z" {
			break
		}
	}
	end := readings[len(readings)-1]
	start := readings[slices.IndexFunc(readings, func(r reading) bool { return end.when.Sub(r.when) <= last })]
	return (end.cpu - start.cpu) / end.when.Sub(start.when).Seconds(), cmd.Wait()
}
