//go:build noasm || !(amd64 || arm64)

package qmatrix

func vectorKernels(string) *Kernels { return nil }

func variants() []*Kernels { return nil }

// No kernels have isVector set, so nothing calls these.

func vectorTile(int, *Tile)             { require(false) }
func vectorConversion(int, *conversion) { require(false) }
func vectorStrip(int, *Strip)           { require(false) }
func vectorSweep(int, *sweep)           { require(false) }
