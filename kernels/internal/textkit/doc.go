// Package textkit holds what the families that work on strings share: reading numbers as TensorFlow does,
// and the limit on the text in one tensor.
package textkit
