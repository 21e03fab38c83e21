// Package conformance runs recorded calls of TensorFlow in Go tests. The suites
// are in testdata/cases, and oracle/README.md describes their format.
//
// [Run] puts suites through any [Runner]. [Ops] is the whole conformance test of a
// family of kernels: it runs them without the executor or the passes.
//
// The environment variable KFRT_CASES names a folder to use in place of testdata/cases.
package conformance
