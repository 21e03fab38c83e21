package main

import (
	"cmp"
	"context"
	"errors"
	"maps"
	"math/bits"
	"slices"
	"sync/atomic"
	"time"

	"github.com/kfrt/kfrt"
	"github.com/kfrt/kfrt/hostctx"
	"github.com/kfrt/kfrt/internal/simulate"
)

// simulator runs a call on one core, cut up by the real partitioner as it would be for many. It times each chunk and
// what lies between, and replays that on cores that share nothing: memory bandwidth and caches are not modelled.
type simulator struct {
	// handOff is the time from giving a spinning worker something to do until it starts.
	handOff time.Duration
}

// phase is serial work, or else the chunks of a parallel loop.
type phase struct {
	serial  time.Duration
	chunks  []time.Duration
	threads int
}

type stream struct {
	phases []phase
	after  []int
}

// measureHandOff times loops of two chunks that wait for each other, and so take a hand-off each way.
func measureHandOff() (time.Duration, error) {
	const loops = 10_000
	host, err := hostctx.New(hostctx.Options{Threads: 2})
	if err != nil {
		return 0, err
	}
	defer host.Close()
	if host.Cores() < 2 {
		return 0, errors.New("measuring a hand-off takes two cores")
	}
	loop, job := new(hostctx.Loop), new(meeting)
	times := make([]time.Duration, loops)
	for i := range times {
		job.arrived.Store(0)
		start := time.Now()
		if err := loop.Run(context.Background(), host, 2, 1e6, job); err != nil {
			return 0, err
		}
		times[i] = time.Since(start)
	}
	slices.Sort(times)
	return times[loops/2] / 2, nil
}

type meeting struct{ arrived atomic.Int32 }

func (m *meeting) Run(_, _, _ int) {
	m.arrived.Add(1)
	for deadline := time.Now().Add(time.Millisecond); m.arrived.Load() < 2 && time.Now().Before(deadline); {
		continue
	}
}

func (s simulator) latency(folder string, cores int) (time.Duration, error) {
	host, err := hostctx.New(hostctx.Options{Threads: cores, Cores: cores})
	if err != nil {
		return 0, err
	}
	defer host.Close()
	var loops []phase
	streams := map[int]*stream{}
	simulate.Attach(host, func(chunks []time.Duration, threads int) {
		loops = append(loops, phase{chunks: chunks, threads: threads})
	})
	tracer := func(event kfrt.TraceEvent) {
		if streams[event.Stream] == nil {
			streams[event.Stream] = &stream{after: event.After}
		}
		serial := event.End.Sub(event.Start)
		for _, loop := range loops {
			for _, chunk := range loop.chunks {
				serial -= chunk
			}
		}
		own := streams[event.Stream]
		own.phases = append(append(own.phases, phase{serial: max(serial, 0)}), loops...)
		loops = nil
	}
	return medianCall(folder, []kfrt.Option{kfrt.WithHost(host), kfrt.WithTracer(tracer)}, func(time.Duration) time.Duration {
		defer clear(streams)
		return s.replay(streams, cores)
	})
}

// core is one of the machine's that is being replayed.
type core struct {
	freeAt time.Duration
	// stream is nil for a core that can help, and id is its number.
	stream *stream
	id     int
}

// replay always advances the stream that is furthest behind. It consumes the streams.
func (s simulator) replay(waiting map[int]*stream, count int) (end time.Duration) {
	cores := make([]*core, count)
	for i := range cores {
		cores[i] = new(core)
	}
	unfinished := maps.Clone(waiting)
	for len(unfinished) > 0 {
		for _, id := range slices.Sorted(maps.Keys(waiting)) {
			next := earliest(cores, false)
			if next != nil && !slices.ContainsFunc(waiting[id].after, func(other int) bool { return unfinished[other] != nil }) {
				next.stream, next.id = waiting[id], id
				next.freeAt = max(next.freeAt, end) + s.handOff
				delete(waiting, id)
			}
		}
		owner := earliest(cores, true)
		for len(owner.stream.phases) > 0 {
			s.runPhase(cores, owner)
			owner = earliest(cores, true)
		}
		end = owner.freeAt
		owner.stream = nil
		delete(unfinished, owner.id)
	}
	return end
}

func earliest(cores []*core, hasStream bool) (first *core) {
	for _, c := range cores {
		if (c.stream != nil) == hasStream && (first == nil || c.freeAt < first.freeAt) {
			first = c
		}
	}
	return first
}

// runPhase gives each chunk to the thread that is free first, as stealing does. Helpers are recruited in a tree.
func (s simulator) runPhase(cores []*core, owner *core) {
	p := owner.stream.phases[0]
	owner.stream.phases = owner.stream.phases[1:]
	owner.freeAt += p.serial
	helpers := slices.DeleteFunc(slices.Clone(cores), func(c *core) bool { return c.stream != nil })
	slices.SortFunc(helpers, func(a, b *core) int { return cmp.Compare(a.freeAt, b.freeAt) })
	team := append([]*core{owner}, helpers[:min(len(helpers), max(p.threads-1, 0))]...)
	starts := make([]time.Duration, len(team))
	for i, c := range team {
		starts[i] = max(c.freeAt, owner.freeAt+s.handOff*time.Duration(bits.Len(uint(i))))
	}
	end := owner.freeAt
	for _, chunk := range p.chunks {
		i := slices.Index(starts, slices.Min(starts))
		starts[i] += chunk
		team[i].freeAt = starts[i]
		end = max(end, starts[i]+s.handOff*time.Duration(min(i, 1)))
	}
	owner.freeAt = end
}
