// Package randomops registers random sampling. Import it for its side effect.
//
// Every op draws from the Philox 4x32-10 generator as TensorFlow does, so a seed gives TensorFlow's uniform
// numbers bit for bit, and its normal ones up to rounding, whatever the number of threads. A stateful node
// moves along its stream with each call, and seeds itself at random if both of its seeds are zero.
package randomops
