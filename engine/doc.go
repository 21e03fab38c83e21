// Package engine loads models and runs them. It is package kfrt without the kernels: a host that wants a
// small binary imports it, and beside it only the op families that its models need.
//
//	import (
//		"github.com/kfrt/kfrt/engine"
//		_ "github.com/kfrt/kfrt/kernels/mathops"
//	)
//
// # Models and runtimes
//
// A [Model] is a SavedModel or a GraphDef. Call it by name with [Model.Run], or bind the names once with
// [Model.Bind] and call by position. A [Runtime] holds functions that the host defines and rewrites.
//
// # Ownership
//
// The caller owns its inputs. The engine never writes to them, and does not read them after the call has
// ended. Outputs are the caller's for as long as it holds them, even after Close. Releasing them is an
// optional saving.
//
// # Concurrency
//
// Every type here is safe for concurrent use. A call runs on its caller's goroutine, helped by the host's
// workers.
//
// # Errors
//
// Every error has a code from package status, and names the node and its op if one is at fault.
package engine
