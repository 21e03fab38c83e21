package calibration

import (
	"slices"
	"sync"

	"github.com/kfrt/kfrt/fallback"
)

// Recorder gathers a model's layers, and the ranges of their inputs. It is safe for concurrent use.
type Recorder struct {
	mu     sync.Mutex
	layers []Layer
}

// RecorderIn returns the recorder among a model's resources, through which its kernels find it. If there is none
// yet, it puts this one there.
func RecorderIn(resources *fallback.Resources, otherwise *Recorder) (*Recorder, error) {
	name := fallback.ResourceName{Container: "_kfrt", Name: "calibration"}
	return fallback.LookupOrCreate(resources, name, func() *Recorder { return otherwise })
}

func (r *Recorder) find(key string) int {
	return slices.IndexFunc(r.layers, func(layer Layer) bool { return layer.Key == key })
}

// Add notes that the model has a layer.
func (r *Recorder) Add(key, name string) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.find(key) < 0 {
		r.layers = append(r.layers, Layer{Key: key, Name: name})
	}
}

// Observe widens the range of a layer's input.
func (r *Recorder) Observe(key string, low, high float32) {
	r.mu.Lock()
	defer r.mu.Unlock()
	i := r.find(key)
	if i < 0 {
		return
	}
	if before := r.layers[i].Input; before != nil {
		low = min(low, before.Low)
		high = max(high, before.High)
	}
	r.layers[i].Input = &Range{low, high}
}

// Layers returns the layers in the order in which they were added.
func (r *Recorder) Layers() []Layer {
	r.mu.Lock()
	defer r.mu.Unlock()
	return slices.Clone(r.layers)
}
