// Package signalops registers Fourier transforms and audio features.
package signalops
