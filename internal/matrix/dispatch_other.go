//go:build !(amd64 || arm64) || noasm

package matrix

// Without assembly every table gets the Go twins, and nothing calls the functions below.
var vectorKernels map[string]Kernels

func vectorTile(instructionSet, int, *Tile)                  {}
func vectorDepthwise(instructionSet, int, *Strip)            {}
func vectorWinogradInput(instructionSet, int, *InputPatch)   {}
func vectorWinogradOutput(instructionSet, int, *OutputPatch) {}
func vectorPeak(instructionSet, int, *spin)                  {}

func (k *Kernels) narrowISA() instructionSet { return k.isa }
