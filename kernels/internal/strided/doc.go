// Package strided moves the elements of tensors. It looks at their size, never at their dtype, so one
// compiled loop serves float32, int32 and uint32 alike.
//
// [Copy] handles every regular movement: a slice, a transposition, a reversal, a broadcast and a fill differ
// only in their steps. It drops the axes of size 1, merges those that continue each other, and treats the
// last two that remain as a block. The block's steps choose its loop: memmove, fill, transposition or
// element by element. The other axes are counted off like an odometer, in parallel if there is enough work.
//
// [Gather] and [Scatter] handle the irregular ones, whose rows come from a list.
package strided
