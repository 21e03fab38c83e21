package stringops

import (
	"cmp"
	"encoding/binary"
	"unsafe"

	"github.com/dchest/siphash"
	"github.com/dgryski/go-farm"

	"github.com/kfrt/kfrt/fallback"
	"github.com/kfrt/kfrt/kernels/internal/kernelkit"
	"github.com/kfrt/kfrt/kernels/internal/textkit"
	"github.com/kfrt/kfrt/opmeta"
	"github.com/kfrt/kfrt/status"
	"github.com/kfrt/kfrt/tensor"
)

func init() {
	bucketOp := func(name, input string) *opmeta.Builder {
		return opmeta.Op(name).Input(input + ": string").Output("output: int64").Attr("num_buckets: int >= 1").
			Elementwise().CostPerElement(kernelkit.StringOperations)
	}
	kernelkit.Define(bucketOp("StringToHashBucket", "string_tensor"), func(c *fallback.OpKernelConstruction) (fallback.OpKernel, error) {
		return newBucketer(c, murmur64)
	})
	kernelkit.Define(bucketOp("StringToHashBucketFast", "input"), func(c *fallback.OpKernelConstruction) (fallback.OpKernel, error) {
		return newBucketer(c, farm.Fingerprint64)
	})
	kernelkit.Define(bucketOp("StringToHashBucketStrong", "input").Attr("key: list(int)"), newKeyedBucketer)
	kernelkit.DefineFunc(opmeta.Op("Fingerprint").Input("data: T", "method: string").Output("fingerprint: uint8").Attr("T: type"), fingerprint)
}

// readOnlyBytes spares a hash function the copy of its string.
func readOnlyBytes(s string) []byte { return unsafe.Slice(unsafe.StringData(s), len(s)) }

// murmur64 is MurmurHash64A with TensorFlow's seed.
func murmur64(data []byte) uint64 {
	const seed, multiplier, shift = 0xDECAFCAFFE, 0xc6a4a7935bd1e995, 47
	hash := seed ^ uint64(len(data))*multiplier
	for ; len(data) >= 8; data = data[8:] {
		word := binary.LittleEndian.Uint64(data) * multiplier
		hash = (hash ^ (word^word>>shift)*multiplier) * multiplier
	}
	if len(data) > 0 {
		var tail [8]byte
		copy(tail[:], data)
		hash = (hash ^ binary.LittleEndian.Uint64(tail[:])) * multiplier
	}
	hash = (hash ^ hash>>shift) * multiplier
	return hash ^ hash>>shift
}

type bucketer struct {
	hash    func([]byte) uint64
	buckets int64
}

func newBucketer(c *fallback.OpKernelConstruction, hash func([]byte) uint64) (fallback.OpKernel, error) {
	k := &bucketer{hash: hash}
	return k, c.GetAttr("num_buckets", &k.buckets)
}

func newKeyedBucketer(c *fallback.OpKernelConstruction) (fallback.OpKernel, error) {
	var key []int64
	if err := c.GetAttr("key", &key); err != nil {
		return nil, err
	}
	if len(key) != 2 {
		return nil, status.Errorf(status.InvalidArgument, "key must have 2 elements, got %d", len(key))
	}
	return newBucketer(c, func(data []byte) uint64 { return siphash.Hash(uint64(key[0]), uint64(key[1]), data) })
}

func (k *bucketer) Compute(ctx *fallback.OpKernelContext) error {
	out, in, err := outputLike[int64](ctx)
	if err != nil {
		return err
	}
	return fallback.Parallel(ctx, len(in), textkit.Cost(in, 10, 0.2), bucketJob{k, in, out})
}

type bucketJob struct {
	*bucketer
	in  []string
	out []int64
}

func (j bucketJob) Run(_, lo, hi int) {
	for i := lo; i < hi; i++ {
		j.out[i] = int64(j.hash(readOnlyBytes(j.in[i])) % uint64(j.buckets))
	}
}

// fingerprint hashes each row. A row of several strings is hashed as the list of their fingerprints.
func fingerprint(ctx *fallback.OpKernelContext) error {
	const size = 8
	data := ctx.Input(0)
	method, err := kernelkit.Scalar[string](ctx.Input(1), "method")
	switch err = cmp.Or(err, kernelkit.CheckMinRank(data, "data", 1)); {
	case err != nil:
		return err
	case method != "farmhash64":
		return status.Errorf(status.InvalidArgument, "method must be farmhash64, got %.80q", method)
	case !data.DType().IsPlain() && data.DType() != tensor.String:
		return status.Errorf(status.InvalidArgument, "a %s tensor has no fingerprint", data.DType())
	}
	rows, raw := data.Dim(0), data.Bytes()
	out, err := kernelkit.Output[uint8](ctx, 0, rows, size)
	if err != nil || rows == 0 {
		return err
	}
	if data.DType() == tensor.String {
		if raw, err = fallback.Scratch[uint8](ctx, size*data.Len()); err != nil {
			return err
		}
		for i, s := range tensor.Flat[string](data) {
			binary.LittleEndian.PutUint64(raw[size*i:], farm.Fingerprint64(readOnlyBytes(s)))
		}
		if data.Len() <= rows {
			clear(out[copy(out, raw):])
			return nil
		}
	}
	width := len(raw) / rows
	return ctx.ParallelFor(rows, 10+0.2*float64(width), func(lo, hi int) {
		for row := lo; row < hi; row++ {
			binary.LittleEndian.PutUint64(out[size*row:], farm.Fingerprint64(raw[row*width:][:width]))
		}
	})
}
