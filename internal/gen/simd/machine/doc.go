// Package machine is an abstract vector machine that writes Go assembly for AVX-512, AVX2 and NEON,
// so that a kernel is described once for all three.
//
// A [Machine] collects the functions of one file for one [ISA]. Calling its methods appends
// instructions to the function that [Machine.Func] has opened. It is an assembler, not a compiler:
// nothing is reordered or spilled, and a mistake, such as running out of registers, panics.
//
// # Vectors
//
// A [Vec] is one or more registers of float32 lanes, and an operation on it is issued once for each
// register, which is how loops are unrolled and dependency chains interleaved. A source [Operand] is
//
//   - a Vec as wide as the destination, or a Vec of one register, which is repeated;
//   - a [Mem], meaning as many consecutive vectors as the destination has registers;
//   - [Splat] of a Mem, a [Const] or [Bits]: one value in every lane.
//
// A source in memory is folded into the instruction where the ISA can do that. Elsewhere it passes
// through one temporary register, which must be free. Operations on registers alone need no
// temporary unless their comment says so.
//
// # Tails
//
// [Machine.Tail] turns a run-time count into a mask, and [Mem.Masked] applies it to an access. Lanes
// past the count load as zero, and their memory is never touched. [Machine.Sweep] builds the whole
// loop over a slice.
package machine
