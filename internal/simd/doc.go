// Package simd holds the vectorised inner loops of kfrt's kernels, one [Table] per instruction set.
// It knows slices, not tensors.
//
// # Calling a routine
//
// A kernel takes its table once, at construction, from [For]. The length of the first slice (dst,
// where there is one) sets the amount of work; other slices may be longer, and a routine panics if
// one is too short. No routine allocates, needs alignment, or touches memory outside its slices.
// A destination may be exactly one of the sources, but must not overlap one in any other way.
// Tables are immutable and safe for concurrent use.
//
// Arguments pass through function values, so they escape: pass pooled scratch, not a local array.
//
// # Accuracy
//
// The scalar table is the specification. The others agree with it within the bounds stated on the
// fields of Table, where ε is 2⁻²³, and on NaN and the infinities. Like TensorFlow, arithmetic
// reads and writes a denormal as zero. The scalar table leaves that out inside sums and activations, where
// it cannot move a result by more than a denormal.
//
// # Assembly
//
// The generated files come from internal/gen/simd, which describes each routine once for AVX-512, AVX2
// and NEON. Go wrappers check the slices and cut long calls into pieces, because assembly cannot be
// preempted. The build tag noasm leaves only the scalar table.
package simd
