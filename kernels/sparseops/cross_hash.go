package sparseops

import (
	"cmp"
	"encoding/binary"
	"math"

	"github.com/dchest/siphash"
	"github.com/dgryski/go-farm"

	"github.com/kfrt/kfrt/fallback"
	"github.com/kfrt/kfrt/kernels/internal/kernelkit"
	"github.com/kfrt/kfrt/tensor"
)

// crossHash is how a combination of features becomes a bucket. Trained embeddings depend on every bit of it.
type crossHash struct {
	// buckets is 0 for the whole range of int64.
	buckets uint64
	// seed starts each chain, unless the hash is salted: then the first feature does.
	seed     uint64
	isSalted bool
	// isStrong picks SipHash, keyed by salt, instead of FarmHash.
	isStrong bool
	salt     [2]uint64
}

func (h crossHash) hashBytes(data []byte) uint64 {
	if h.isStrong {
		return siphash.Hash(h.salt[0], h.salt[1], data)
	}
	return farm.Fingerprint64(data)
}

func (h crossHash) hashColumn(ctx *fallback.OpKernelContext, column features) ([]uint64, error) {
	isText := column.values.DType() == tensor.String
	if !isText && !h.isStrong && (!h.isSalted || !column.isSparse) {
		return tensor.Flat[uint64](column.values), nil
	}
	hashes, err := fallback.Scratch[uint64](ctx, column.values.Len())
	if err != nil {
		return nil, err
	}
	var data []byte
	if isText {
		for i, text := range tensor.Flat[string](column.values) {
			data = append(data[:0], text...)
			hashes[i] = h.hashBytes(data)
		}
		return hashes, nil
	}
	for i, id := range tensor.Flat[int64](column.values) {
		data = binary.LittleEndian.AppendUint32(data[:0], uint32(id)) // TensorFlow hashes only the low half
		hashes[i] = h.hashBytes(data)
	}
	return hashes, nil
}

// chain mixes one more hash into those before it, in the manner of MurmurHash64A.
func chain(state, hash uint64) uint64 {
	const multiplier = 0xc6a4a7935bd1e995
	fold := func(x uint64) uint64 { return x ^ x>>47 }
	state ^= multiplier ^ fold(hash*multiplier)*multiplier
	return fold(fold(state*multiplier) * multiplier)
}

// output makes output i of the buckets of the combinations.
func (h crossHash) output(ctx *fallback.OpKernelContext, i int, c cross) error {
	out, err := kernelkit.Output[int64](ctx, i, c.count())
	if err != nil {
		return err
	}
	hashes := make([][]uint64, len(c.columns))
	for column, features := range c.columns {
		if hashes[column], err = h.hashColumn(ctx, features); err != nil {
			return err
		}
	}
	buckets := cmp.Or(h.buckets, math.MaxInt64)
	for position, picked := range c.picks {
		state := h.seed
		for column, feature := range picked {
			if column == 0 && h.isSalted {
				state = hashes[0][feature]
			} else {
				state = chain(state, hashes[column][feature])
			}
		}
		out[position] = int64(state % buckets)
	}
	return nil
}
