// Package imageops registers the ops that decode, resize and adjust images, and those that select detections.
package imageops
