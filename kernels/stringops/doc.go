// Package stringops registers the ops on strings: splitting, joining, regular expressions, Unicode,
// conversions to and from numbers, hashes, and ReadFile.
//
// The limit on a tensor's bytes also bounds the text that an op makes. Results that are parts of their
// inputs share the inputs' memory.
//
// The Unicode ops read UTF-8, UTF-16, UTF-32, ASCII and the common single-byte encodings. In text that is
// not valid UTF-8, a regular expression may take a stray byte for U+FFFD, which in TensorFlow matches nothing.
package stringops
