package serving

import (
	"cmp"
	"math"
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/kfrt/kfrt/status"
)

// Model says where a model's versions lie, and which of them to serve.
type Model struct {
	Name string
	// BasePath is a folder of numbered versions. It may also be one model, which is served as version 1.
	BasePath string
	Policy   Policy
	// Labels are names for versions, such as "stable".
	Labels map[string]int64
}

// Policy picks the versions to serve. The zero value is Latest(1).
type Policy struct {
	count int
	// only is nil unless the policy is Specific.
	only []int64
}

// Latest serves the n highest versions that load, and at least one.
func Latest(n int) Policy { return Policy{count: n} }

// All serves every version.
func All() Policy { return Policy{count: math.MaxInt} }

// Specific serves these versions.
func Specific(versions ...int64) Policy {
	return Policy{count: math.MaxInt, only: append([]int64{}, versions...)}
}

func (p Policy) allows(version int64) bool { return p.only == nil || slices.Contains(p.only, version) }

func (p Policy) limit() int { return max(p.count, 1) }

func (m Model) validate() error {
	switch {
	case m.Name == "" || !utf8.ValidString(m.Name):
		return status.Errorf(status.InvalidArgument, "the model at %q needs a name, in UTF-8", m.BasePath)
	case m.BasePath == "":
		return status.Errorf(status.InvalidArgument, "model %q has no base path", m.Name)
	case strings.Contains(m.BasePath, "://"):
		return status.Errorf(status.InvalidArgument, "the base path %q is not a local folder; mount it, or copy it to one", m.BasePath)
	case m.Policy.only != nil && len(m.Policy.only) == 0:
		return status.Errorf(status.InvalidArgument, "the policy of model %q names no version", m.Name)
	}
	return nil
}

// Spec picks a version of a model: by its number, by a label, or with neither the highest that is available.
type Spec struct {
	Name    string
	Version *int64
	Label   string
}

// State is how far a version has come. The values are TensorFlow Serving's.
type State int

// The states, in their order.
const (
	Loading   State = 20
	Available State = 30
	Unloading State = 40
	// Ended is the state of a version that has been unloaded, or has failed to load.
	Ended State = 50
)

// String returns the state's name, such as "AVAILABLE".
func (s State) String() string {
	return cmp.Or(map[State]string{Loading: "LOADING", Available: "AVAILABLE", Unloading: "UNLOADING", Ended: "END"}[s], "UNKNOWN")
}

// VersionStatus describes one version.
type VersionStatus struct {
	Version int64
	State   State
	// Err is why its last load failed, if it did.
	Err error
}
