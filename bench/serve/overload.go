package main

import (
	"cmp"
	"errors"
	"log"
	"sync"
	"time"
)

const (
	overloadFactor = 5
	periods        = 4
)

// period is what became of the requests that were due in one part of the overload.
type period struct {
	end               time.Duration
	answered, refused []time.Duration
	failed            int
	peakBytes         int
}

// overloaded sends at a fixed rate, whatever the server does, by turns over gRPC and binary REST. A latency counts
// from when its request was due.
func (b *bench) overloaded(r *report) error {
	log.Print("overloading")
	w, err := readWorkload(b.zoo, "resnet50")
	if err != nil {
		return err
	}
	p, err := b.startKfrt("kfrt", w)
	if err != nil {
		return err
	}
	defer p.stop()
	var senders []func() ([]byte, error)
	for _, form := range []protocol{overGRPC, binaryREST} {
		c, err := p.dial(form)
		if err != nil {
			return err
		}
		defer c.Close()
		request, err := tryRequest(c, form, w.samples[0])
		if err != nil {
			return err
		}
		senders = append(senders, func() ([]byte, error) { return c.send(request) })
	}

	interval := time.Duration(float64(time.Second) / (overloadFactor * r.capacity))
	r.periods = make([]period, periods)
	var requests sync.WaitGroup
	var mu sync.Mutex
	start := time.Now()
	for i := range int(b.overload / interval) {
		due := time.Duration(i) * interval
		time.Sleep(due - time.Since(start))
		requests.Go(func() {
			_, err := senders[i%len(senders)]()
			latency := time.Since(start) - due
			stat, statErr := statOf(p.cmd.Process.Pid)
			mu.Lock()
			defer mu.Unlock()
			r.periods[due*periods/b.overload].record(latency, stat.ResidentMemory(), cmp.Or(statErr, err))
		})
	}
	requests.Wait()
	for i := range r.periods {
		r.periods[i].end = b.overload * time.Duration(i+1) / periods
	}
	return nil
}

func (p *period) record(latency time.Duration, residentBytes int, err error) {
	p.peakBytes = max(p.peakBytes, residentBytes)
	switch {
	case err == nil:
		p.answered = append(p.answered, latency)
	case errors.Is(err, errRefused):
		p.refused = append(p.refused, latency)
	default:
		p.failed++
		log.Print(err)
	}
}
