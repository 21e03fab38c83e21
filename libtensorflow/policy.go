//go:build (linux || darwin) && (amd64 || arm64)

package libtensorflow

import (
	"regexp"
	"slices"

	"github.com/kfrt/kfrt/opmeta"
)

var (
	// reachesOut matches the ops that TensorFlow calls stateless, though they can read or write files (a
	// dataset, a debug URL, a vocabulary, a file of protobuf descriptors), run other code, wait for other
	// calls, or end the process. It also matches TensorFlow's internal ops.
	reachesOut = regexp.MustCompile(`^_|File|Dataset|Debug|Vocab|Proto|PyFunc|Rpc|Xla|Mlir|TPU|Tpu|Infeed|DTensor|` +
		`^(ImmutableConst|Copy|CopyHost|Abort|Batch|Unbatch|UnbatchGrad)$`)

	// harmless matches the stateful ops whose only state is a random seed, or that are marked so only to
	// keep optimisers away.
	harmless = regexp.MustCompile(`^(Random[A-Z]\w*|\w*TruncatedNormal|Multinomial|SampleDistortedBoundingBox(V2)?|` +
		`(All|Uniform|LogUniform)CandidateSampler|Assert|CheckNumerics(V2)?|DeepCopy|Empty|GuaranteeConst|Timestamp)$`)
)

// isContained reports whether an op only computes its outputs. Any stateful op could do more, so those are
// refused unless they are known, and an op that a later TensorFlow adds is then refused too. An op that is
// handed a function could run any other.
func isContained(op *opmeta.Meta) bool {
	takesFunction := slices.ContainsFunc(op.Attrs, func(attr opmeta.AttrDef) bool { return attr.Kind == opmeta.KindFunc })
	return !takesFunction && !reachesOut.MatchString(op.Name) && (!op.IsStateful || harmless.MatchString(op.Name))
}
