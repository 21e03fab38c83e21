// Package imageops registers the ops that decode, resize and adjust images, and those that select detections.
//
// A decoder checks an image's stated size against the ImagePixels limit before it decodes. JPEG decoders are
// not specified to the bit, so pixels may differ from TensorFlow's by a few levels.
//
// FusedPadConv2D and FusedResizeAndPadConv2D are built on MirrorPad and Conv2D: a host that links single
// families needs arrayops and matrixops for them.
package imageops
