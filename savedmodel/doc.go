// Package savedmodel reads TensorFlow's model files: SavedModels from TF1 and TF2
// with their checkpoints, and GraphDefs, binary or text. It runs nothing.
//
// [Open] reads the graph and what describes it. [Model.Restore] then reads the
// checkpoint, and says which node each value belongs to. Whoever runs the model
// stores those values, feeds [Model.Assets] and runs [Model.InitOp], in that order.
//
// # Untrusted files
//
// Every size that a file states is checked against the bytes that are really
// there before anything is allocated, and every checksum is verified. Nothing
// outside the model's folder is read.
//
// # Concurrency
//
// A Model holds no open file and is not changed by its methods, so any number of
// goroutines may use it.
package savedmodel
