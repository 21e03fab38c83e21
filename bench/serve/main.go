// Serve measures kfrt serve on loopback, beside KServe's Python server on ONNX Runtime, and prints Markdown.
// It reads CPU time and memory from /proc, so it needs Linux. `make bench-serve` runs it.
package main

import (
	"flag"
	"log"
	"os"
	"time"
)

type bench struct {
	kfrt, zoo, python  string
	duration, overload time.Duration
}

func main() {
	var b bench
	flag.StringVar(&b.kfrt, "kfrt", "bin/kfrt", "the command")
	flag.StringVar(&b.zoo, "zoo", "", "the folder of the race's workloads")
	flag.StringVar(&b.python, "python", "", "the Python that runs the peer; without it there is none")
	flag.DurationVar(&b.duration, "duration", 3*time.Second, "the time for each row")
	flag.DurationVar(&b.overload, "overload", time.Minute, "the time at five times the capacity")
	flag.Parse()
	if err := b.run(); err != nil {
		log.Fatal(err)
	}
}

func (b *bench) run() error {
	var r report
	for _, experiment := range []func(*report) error{b.largeCalls, b.smallCalls, b.jsonFloats, b.batches, b.overloaded} {
		if err := experiment(&r); err != nil {
			return err
		}
	}
	r.print(os.Stdout, b.duration)
	return nil
}
