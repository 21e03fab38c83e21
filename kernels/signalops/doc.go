// Package signalops registers Fourier transforms, spectrograms, MFCCs and the WAV codec. Import it for its
// side effect.
//
// Transforms are computed in float64, and take time in proportion to n log n at every length n. A node keeps
// the plans of the lengths it last saw for as long as it is in use.
package signalops
