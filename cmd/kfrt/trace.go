package main

import (
	"io"
	"slices"
	"strconv"
	"time"

	"github.com/kfrt/kfrt"
)

// chromeEvent is an entry of the Trace Event Format. Times are in microseconds.
type chromeEvent struct {
	Name     string         `json:"name"`
	Phase    string         `json:"ph"`
	Process  int            `json:"pid"`
	Thread   int            `json:"tid"`
	Start    float64        `json:"ts"`
	Duration float64        `json:"dur"`
	Details  map[string]any `json:"args"`
}

const (
	phaseComplete = "X"
	phaseMetadata = "M"
)

// writeTrace writes each kernel run as a slice on the lane of its worker.
func writeTrace(w io.Writer, events []kfrt.TraceEvent) error {
	slices.SortFunc(events, func(a, b kfrt.TraceEvent) int { return a.Start.Compare(b.Start) })
	microseconds := func(d time.Duration) float64 { return float64(d) / float64(time.Microsecond) }
	entries := []chromeEvent{{Name: "process_name", Phase: phaseMetadata, Process: 1, Details: map[string]any{"name": "kfrt"}}}
	named := map[int]bool{}
	for _, event := range events {
		thread := event.Lane + 1 // Viewers treat thread 0 as the idle task.
		if !named[thread] {
			named[thread] = true
			name := map[string]any{"name": "worker " + strconv.Itoa(event.Lane)}
			entries = append(entries, chromeEvent{Name: "thread_name", Phase: phaseMetadata, Process: 1, Thread: thread, Details: name})
		}
		entries = append(entries, chromeEvent{
			Name: event.Op, Phase: phaseComplete, Process: 1, Thread: thread,
			Start: microseconds(event.Start.Sub(events[0].Start)), Duration: microseconds(event.End.Sub(event.Start)),
			Details: map[string]any{"node": event.Node, "shapes": shapesOf(event), "flops": event.Flops},
		})
	}
	return writeJSON(w, map[string]any{"traceEvents": entries})
}
