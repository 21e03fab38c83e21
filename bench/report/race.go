package main

import (
	"fmt"
	"math"
	"slices"
	"strings"
)

var (
	peers = []string{"tensorflow", "xla", "tflite", "openvino"}
	// models are the workloads of the headline figure.
	models = []string{"resnet50", "mobilenet_v2", "efficientnet_b0", "minilm", "lstm", "dlrm"}
	others = []string{"unet", "densenet121", "vit", "gru", "matmul", "mlp", "loop"}
)

// race is what race.py saves: the milliseconds of each engine that ran each workload.
type race struct {
	Threads int                           `json:"threads"`
	Times   map[string]map[string]float64 `json:"ms"`
}

func (r race) label() string {
	if r.Threads == 1 {
		return "1 thread"
	}
	return fmt.Sprint(r.Threads, " threads")
}

// speedUp is kfrt's over the best peer, or 0 if either failed.
func (r race) speedUp(workload string) float64 {
	times, best := r.Times[workload], math.Inf(1)
	for _, peer := range peers {
		if ms, ok := times[peer]; ok {
			best = min(best, ms)
		}
	}
	if times["kfrt"] == 0 || math.IsInf(best, 1) {
		return 0
	}
	return best / times["kfrt"]
}

func (r race) table() string {
	var text strings.Builder
	engines := append(slices.Clone(peers), "kfrt")
	fmt.Fprintf(&text, "| ms, %s | %s | over the best peer |\n", r.label(), strings.Join(engines, " | "))
	fmt.Fprintf(&text, "|---%s|\n", strings.Repeat("|--:", len(engines)+1))
	rows := func(workloads []string) {
		for _, workload := range workloads {
			fmt.Fprintf(&text, "| `%s` |", workload)
			for _, engine := range engines {
				if ms, ok := r.Times[workload][engine]; ok {
					fmt.Fprintf(&text, " %.4g |", ms)
				} else {
					text.WriteString(" failed |")
				}
			}
			fmt.Fprintf(&text, " %.2f |\n", r.speedUp(workload))
		}
	}
	rows(models)
	product := 1.0
	for _, model := range models {
		product *= r.speedUp(model)
	}
	fmt.Fprintf(&text, "| **geometric mean of these** |%s **%.2f** |\n", strings.Repeat(" |", len(engines)), math.Pow(product, 1/float64(len(models))))
	rows(others)
	return text.String()
}
