package main

import (
	"fmt"
	"maps"
	"math"
	"slices"
	"strings"
)

var (
	peers = []string{"tensorflow", "xla", "tflite", "openvino", "onnxruntime"}
	// models are the workloads of the headline figure.
	models  = []string{"resnet50", "mobilenet_v2", "efficientnet_b0", "minilm", "lstm", "dlrm"}
	trained = []string{"minilm_16", "minilm_128", "distilbert", "vit_base", "distilgpt2", "t5_small", "whisper_tiny"}
	others  = []string{"unet", "densenet121", "vit", "gru", "matmul", "mlp", "loop"}
)

// race is what race.py saves.
type race struct {
	Threads   int               `json:"threads"`
	FullLoad  bool              `json:"full_load"`
	Workloads map[string]result `json:"workloads"`
}

// result holds the engines that ran a workload, and kfrt's speed-up over the best of the others.
type result struct {
	Engines  map[string]measurement `json:"engines"`
	Best     string                 `json:"best"`
	SpeedUp  float64                `json:"speed_up"`
	Interval [2]float64             `json:"interval"`
}

type measurement struct {
	MedianMs       float64 `json:"median_ms"`
	CallsPerSecond float64 `json:"calls_per_second"`
	LoadMs         float64 `json:"load_ms"`
	PeakRSSBytes   float64 `json:"peak_rss_bytes"`
}

// merge joins the races that differ only in their workloads.
func merge(parts []race) (races []race) {
	for _, part := range parts {
		i := slices.IndexFunc(races, func(r race) bool { return r.label() == part.label() })
		if i < 0 {
			races = append(races, part)
			continue
		}
		maps.Copy(races[i].Workloads, part.Workloads)
	}
	return races
}

func (r race) label() string {
	switch {
	case r.FullLoad:
		return fmt.Sprint(r.Threads, " busy cores")
	case r.Threads == 1:
		return "1 thread"
	}
	return fmt.Sprint(r.Threads, " threads")
}

func (r race) ran(workloads []string) []string {
	return slices.DeleteFunc(slices.Clone(workloads), func(workload string) bool { return r.Workloads[workload].Best == "" })
}

func (r race) table() string {
	var text strings.Builder
	engines := append(slices.Clone(peers), "kfrt")
	unit, figure := "ms", func(m measurement) float64 { return m.MedianMs }
	if r.FullLoad {
		unit, figure = "calls/s", func(m measurement) float64 { return m.CallsPerSecond }
	}
	fmt.Fprintf(&text, "| %s, %s | %s | over the best peer |\n", unit, r.label(), strings.Join(engines, " | "))
	fmt.Fprintf(&text, "|---%s|\n", strings.Repeat("|--:", len(engines)+1))
	for group, workloads := range [][]string{r.ran(models), r.ran(trained), r.ran(others)} {
		product := 1.0
		for _, workload := range workloads {
			result := r.Workloads[workload]
			fmt.Fprintf(&text, "| `%s` |", workload)
			for _, engine := range engines {
				if m, ok := result.Engines[engine]; ok {
					fmt.Fprintf(&text, " %.4g |", figure(m))
				} else {
					text.WriteString(" – |")
				}
			}
			fmt.Fprintf(&text, " %.2f (%.2f–%.2f) |\n", result.SpeedUp, result.Interval[0], result.Interval[1])
			product *= result.SpeedUp
		}
		if group < 2 && len(workloads) > 1 {
			mean := math.Pow(product, 1/float64(len(workloads)))
			fmt.Fprintf(&text, "| **geometric mean of these** |%s **%.2f** |\n", strings.Repeat(" |", len(engines)), mean)
		}
	}
	return text.String()
}

// costTable compares the time to the first answer and the peak memory with those of each workload's fastest peer.
func (r race) costTable() string {
	var text strings.Builder
	fmt.Fprintf(&text, "| %s | fastest peer | its first answer, s | kfrt's | its peak memory, MiB | kfrt's |\n|---|---|--:|--:|--:|--:|\n", r.label())
	for _, workload := range r.ran(slices.Concat(models, trained)) {
		result := r.Workloads[workload]
		theirs, ours := result.Engines[result.Best], result.Engines["kfrt"]
		fmt.Fprintf(&text, "| `%s` | %s | %.2f | %.2f | %.0f | %.0f |\n",
			workload, result.Best, theirs.LoadMs/1e3, ours.LoadMs/1e3, theirs.PeakRSSBytes/(1<<20), ours.PeakRSSBytes/(1<<20))
	}
	return text.String()
}
