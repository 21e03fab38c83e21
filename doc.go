// Package kfrt runs TensorFlow models in pure Go.
//
//	model, err := kfrt.Load("resnet50")
//	defer model.Close()
//	x, err := tensor.FromSlice(pixels, 1, 224, 224, 3)
//	out, err := model.Run(ctx, kfrt.Inputs{"image": x})
//	logits, err := tensor.Data[float32](out["y"])
//
// It is package [engine] with every op family linked in, and its types are that package's. A host that
// wants a smaller binary imports the engine and only the families that it needs.
//
// # Ownership
//
// The caller owns its inputs, and kfrt never writes to them. Outputs stay valid for as long as the caller
// holds them. Releasing them early is an optional saving.
//
// # Concurrency
//
// Models, callables and runtimes are safe for concurrent use.
//
// # Errors
//
// Every error has one of TensorFlow's status codes, which [errors.Is] tests for. Package status has them.
package kfrt
