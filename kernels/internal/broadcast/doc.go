// Package broadcast runs elementwise loops over operands of different shapes.
//
// An op supplies one loop over slices of equal length. A [Plan] merges the axes that all operands treat
// alike, and an [Operand] spells out a repeated operand one cache-sized block at a time, so that the loop
// never sees a shape. An op that also has loops for a scalar or a repeated row, as the vectorised ones do,
// is run on the operands' own memory.
package broadcast
