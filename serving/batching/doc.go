// Package batching joins the calls of concurrent callers, so that a model reads its weights once for
// many rows.
//
//	callable, err := model.Bind("", nil, nil)
//	batcher, err := batching.New(callable, batching.Options{})
//	outputs, err := batcher.Call(ctx, row) // from many goroutines
//
// While a core is idle a request runs at once, on its caller's goroutine. Otherwise it waits in a bounded
// queue, and runs together with the others that waited. Requests are joined along their first axis. One
// that cannot be, because it has a scalar input for instance, runs alone.
//
// # Each caller gets its own answer
//
// A batch that fails is halved and run again, until only the requests at fault fail. A request whose context
// ends returns at once, and a batch is cancelled when all its callers have gone.
//
// Joining is right only if each row of the outputs follows from the same row of the inputs. A Batcher does not
// assume so. It checks the signature, the shapes of every batch's outputs, and the values of its first batches
// and an occasional later one against those that the requests get alone. At the first difference it logs
// the reason, and runs every request alone from then on.
//
// # Ownership
//
// As with a callable, the inputs are not written to, nor read after Call has returned, and the outputs are the
// caller's. A Batcher has goroutines only while requests wait, so it needs no closing.
package batching
