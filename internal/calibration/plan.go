// Package calibration is what the engine tells the quantising passes: that the host has chosen 8 bits, and what a
// calibration has found out about the layers. It also has the file in which that is kept.
package calibration

import (
	"context"
	"crypto/sha256"
	"encoding/hex"
	"math"

	"github.com/kfrt/kfrt/tensor"
)

// Layer is what is known of the layers that have certain weights.
type Layer struct {
	// Key is [KeyOf] the weights. Unlike the names of nodes, it does not depend on how passes have rewritten a graph.
	Key string `json:"weights"`
	// Name is that of a node, for people.
	Name string `json:"name"`
	// Input is the range of a convolution's input, which holds 0. Other layers have none.
	Input *Range `json:"input,omitempty"`
	// StaysFloat32 marks a layer that is too sensitive.
	StaysFloat32 bool `json:"float32,omitempty"`
}

// Range is the bounds of some floats.
type Range struct {
	Low  float32 `json:"low"`
	High float32 `json:"high"`
}

// IsValid reports whether the range is finite and holds 0.
func (r Range) IsValid() bool {
	return -math.MaxFloat32 <= r.Low && r.Low <= 0 && 0 <= r.High && r.High <= math.MaxFloat32
}

// KeyOf returns a digest of float32 weights.
func KeyOf(weights *tensor.Tensor) string {
	digest := sha256.Sum256(weights.Bytes())
	return hex.EncodeToString(digest[:8])
}

// Plan asks for 8-bit layers. The zero value needs no calibration.
type Plan struct {
	// Layers is by key. A layer that it lacks finds its ranges as it runs.
	Layers map[string]Layer
	// Recorder, unless nil, leaves the layers in float32 and has them observed.
	Recorder *Recorder
}

// NewPlan returns the plan that uses what is known of some layers.
func NewPlan(layers []Layer) *Plan {
	p := &Plan{Layers: map[string]Layer{}}
	for _, layer := range layers {
		p.Layers[layer.Key] = layer
	}
	return p
}

type planKey struct{}

// WithPlan gives a plan to the passes that run under a context, at any depth of nested pipelines.
func WithPlan(ctx context.Context, plan *Plan) context.Context {
	return context.WithValue(ctx, planKey{}, plan)
}

// PlanOf returns nil unless the host has chosen 8 bits.
func PlanOf(ctx context.Context) *Plan {
	plan, _ := ctx.Value(planKey{}).(*Plan)
	return plan
}
