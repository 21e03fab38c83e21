package main

import (
	"log"
	"runtime"

	"github.com/kfrt/kfrt"
	"github.com/kfrt/kfrt/serving/batching"
)

var everyForm = []protocol{overGRPC, binaryREST, jsonREST}

// contest is a workload on kfrt and on the peer, and the rows that will be compared.
type contest struct {
	*workload
	kfrt, peer *process
	rows       []*row
}

func (b *bench) newContest(name string, peerFlags ...string) (*contest, error) {
	log.Print("measuring ", name)
	w, err := readWorkload(b.zoo, name)
	if err != nil {
		return nil, err
	}
	c := &contest{workload: w}
	c.kfrt, err = b.startKfrt("kfrt", w)
	if err != nil {
		return nil, err
	}
	c.peer, err = b.startPeer(w, peerFlags...)
	if err != nil {
		c.kfrt.stop()
		return nil, err
	}
	return c, nil
}

func (c *contest) stop() {
	c.kfrt.stop()
	if c.peer != nil {
		c.peer.stop()
	}
}

// add makes a row for a server, unless that is a peer which is not there.
func (c *contest) add(p *process, form protocol, clients int) *row {
	if p == nil {
		return nil
	}
	return c.keep(networkRow(c.name, p, form, clients, c.samples))
}

func (c *contest) keep(r *row) *row {
	c.rows = append(c.rows, r)
	return r
}

// largeCalls shows what the network takes from a model that keeps every core busy.
func (b *bench) largeCalls(r *report) error {
	c, err := b.newContest("resnet50", "--in_threads")
	if err != nil {
		return err
	}
	defer c.stop()
	cores := runtime.GOMAXPROCS(0)
	alone := c.keep(b.commandRow(c.workload, cores))
	served := []*row{c.add(c.kfrt, overGRPC, 2*cores), c.add(c.kfrt, binaryREST, 2*cores)}
	c.add(c.kfrt, jsonREST, 2*cores)
	for _, form := range everyForm {
		c.add(c.peer, form, 2*cores)
	}
	if err := b.measure(c.rows); err != nil {
		return err
	}
	r.rows = append(r.rows, c.rows...)
	r.capacity = max(served[0].perSecond(), served[1].perSecond())
	for _, s := range served {
		r.add("`resnet50`, "+s.form+": calls per CPU-second, beside `kfrt bench`", "95% or more", "%.1f%%", 100*alone.cpuPerCall()/s.cpuPerCall())
	}
	return nil
}

// smallCalls shows the cost of a request, on a model that costs next to nothing.
func (b *bench) smallCalls(r *report) error {
	c, err := b.newContest("mlp")
	if err != nil {
		return err
	}
	defer c.stop()
	var pairs [][2]*row
	for _, form := range everyForm {
		pairs = append(pairs, [2]*row{c.add(c.kfrt, form, 1), c.add(c.kfrt, form, 16)})
		c.add(c.peer, form, 16)
	}
	if err := b.measure(c.rows); err != nil {
		return err
	}
	r.rows = append(r.rows, c.rows...)
	for _, pair := range pairs {
		r.add("`mlp`, "+pair[0].form+": the server's CPU a request", "under 60 µs", "%.0f µs with 16 clients, %.0f µs with one",
			1e6*pair[1].cpuPerCall(), 1e6*pair[0].cpuPerCall())
	}
	return nil
}

// jsonFloats takes the time of reading to be what a request costs beyond the same one in binary.
func (b *bench) jsonFloats(r *report) error {
	c, err := b.newContest("mlp")
	if err != nil {
		return err
	}
	defer c.stop()
	large, err := c.samples[0].repeat(2048)
	if err != nil {
		return err
	}
	c.samples = []sample{large}
	c.name += "×2048"
	text := c.add(c.kfrt, jsonInputs, 1)
	raw := c.add(c.kfrt, binaryREST, 1)
	c.add(c.peer, jsonInputs, 1)
	if err := b.measure(c.rows); err != nil {
		return err
	}
	r.rows = append(r.rows, c.rows...)
	megabytes := float64(text.requestBytes) / 1e6
	r.add("JSON floats read per CPU-second", "200 MB or more", "%.0f MB; %.0f MB counting the network and the model",
		megabytes/(text.cpuPerCall()-raw.cpuPerCall()), megabytes/text.cpuPerCall())
	return nil
}

// batches compares single rows with and without batching: over the network, and through the library.
func (b *bench) batches(r *report) error {
	c, err := b.newContest("dlrm")
	if err != nil {
		return err
	}
	defer c.stop()
	batched, err := b.startKfrt("kfrt, batching", c.workload, "--enable_batching")
	if err != nil {
		return err
	}
	defer batched.stop()
	model, err := kfrt.Load(c.model())
	if err != nil {
		return err
	}
	defer model.Close()
	callable, err := model.Bind("", nil, nil)
	if err != nil {
		return err
	}
	batcher, err := batching.New(callable, batching.Options{})
	if err != nil {
		return err
	}
	var pairs [][2]*row
	for _, clients := range []int{64, 1} {
		pairs = append(pairs,
			[2]*row{c.add(c.kfrt, overGRPC, clients), c.add(batched, overGRPC, clients)},
			[2]*row{c.keep(libraryRow(c.workload, "kfrt", clients, callable.Call)), c.keep(libraryRow(c.workload, batched.label, clients, batcher.Call))})
		c.add(c.peer, overGRPC, clients)
	}
	if err := b.measure(c.rows); err != nil {
		return err
	}
	r.rows = append(r.rows, c.rows...)
	for _, pair := range pairs {
		without, with := pair[0], pair[1]
		if with.clients > 1 {
			r.add("`dlrm`, "+with.form+": what batching gives 64 clients", "3 times or more", "%.2f times the requests; %.2f times per CPU-second",
				with.perSecond()/without.perSecond(), without.cpuPerCall()/with.cpuPerCall())
		} else {
			r.add("`dlrm`, "+with.form+": what batching adds to a lone client's median", "under 5%", "%+.1f%%",
				100*(percentile(with.latencies, 0.5)/percentile(without.latencies, 0.5)-1))
		}
	}
	return nil
}
