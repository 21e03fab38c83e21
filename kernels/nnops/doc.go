// Package nnops registers the layers of neural networks other than products, convolutions and
// elementwise activations: pooling, softmax, normalisation, ranking, recurrent cells, CTC decoding
// and simulated quantisation. Import it for its side effect.
//
// float32 runs on vector routines. float16 and bfloat16 are computed in float32 and rounded once.
// Channels-first layouts work, though TensorFlow's CPU kernels refuse most of them.
package nnops
