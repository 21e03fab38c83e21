package randomops

import (
	"cmp"
	"math/rand/v2"
	"sync/atomic"

	"github.com/kfrt/kfrt/fallback"
	"github.com/kfrt/kfrt/kernels/internal/kernelkit"
	"github.com/kfrt/kfrt/status"
	"github.com/kfrt/kfrt/tensor"
)

// blocksPerValue is how much of a stream is set aside for each value, in case it has to be drawn again.
const blocksPerValue = 256

// The values of an "alg" input that mean Philox.
const philoxAlgorithm, automaticAlgorithm = 1, 3

// A source says where in which stream a call starts that needs so many blocks.
type source func(ctx *fallback.OpKernelContext, blocks uint64) (philox, error)

// A sourceFactory makes the source of one node.
type sourceFactory func(c *fallback.OpKernelConstruction) (source, error)

var seedAttrs = []string{"seed: int = 0", "seed2: int = 0"}

// fromAttrs gives a node a stream of its own, which calls share out among themselves.
func fromAttrs(c *fallback.OpKernelConstruction) (source, error) {
	var first, second int64
	err := cmp.Or(c.GetAttr("seed", &first), c.GetAttr("seed2", &second))
	start := philox{key: uint64(first), high: uint64(second)}
	if first == 0 && second == 0 {
		start = philox{key: rand.Uint64(), high: rand.Uint64()}
	}
	var taken atomic.Uint64
	return func(_ *fallback.OpKernelContext, blocks uint64) (philox, error) {
		return start.skip(taken.Add(blocks) - blocks), nil
	}, err
}

// fromSeed reads a pair of seeds from an input.
func fromSeed(input int) sourceFactory {
	return func(*fallback.OpKernelConstruction) (source, error) {
		return func(ctx *fallback.OpKernelContext, _ uint64) (philox, error) { return readSeed(ctx.Input(input)) }, nil
	}
}

func readSeed(seed *tensor.Tensor) (philox, error) {
	if err := kernelkit.CheckShape(seed, "seed", 2); err != nil {
		return philox{}, err
	}
	switch seed.DType() {
	case tensor.Int32:
		return scrambledPair(tensor.Flat[int32](seed)), nil
	case tensor.Uint32:
		return scrambledPair(tensor.Flat[uint32](seed)), nil
	default:
		return scrambledPair(tensor.Flat[uint64](seed)), nil
	}
}

func scrambledPair[T tensor.Integer](pair []T) philox {
	return scrambled(uint64(pair[0]), uint64(pair[1]))
}

// keyedInputs are what [fromKey] reads. They follow the op's first input.
var keyedInputs = []string{"key: uint64", "counter: uint64", "alg: int32"}

func fromKey(*fallback.OpKernelConstruction) (source, error) { return readKey, nil }

func readKey(ctx *fallback.OpKernelContext, _ uint64) (philox, error) {
	key, counter := ctx.Input(1), ctx.Input(2)
	if err := cmp.Or(kernelkit.CheckShape(key, "key", 1), checkAlgorithm(ctx.Input(3))); err != nil {
		return philox{}, err
	}
	if counter.Rank() != 1 || counter.Len() < 2 {
		return philox{}, status.Errorf(status.InvalidArgument, "counter must be a vector of at least 2 elements, got shape %s", counter.Shape())
	}
	halves := tensor.Flat[uint64](counter)
	return philox{tensor.Flat[uint64](key)[0], halves[0], halves[1]}, nil
}

func checkAlgorithm(alg *tensor.Tensor) error {
	id, err := kernelkit.Int(alg, "alg")
	if err == nil && id != philoxAlgorithm && id != automaticAlgorithm {
		return status.Errorf(status.InvalidArgument, "alg %d is not supported; use Philox (%d)", id, philoxAlgorithm)
	}
	return err
}
