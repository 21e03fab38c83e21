// Package imageops registers the ops that decode, resize and adjust images, and those that select detections.
//
// A decoder checks an image's stated size against the ImagePixels limit before it decodes. The decoders themselves
// are in internal/codec, and give TensorFlow's pixels to the bit.
//
// FusedPadConv2D and FusedResizeAndPadConv2D are built on MirrorPad and Conv2D: a host that links single
// families needs arrayops and matrixops for them.
package imageops
