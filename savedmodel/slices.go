package savedmodel

import (
	"encoding/binary"
	"errors"
	"fmt"
	"math/bits"
	"slices"
	"strconv"
	"strings"

	"github.com/kfrt/kfrt/status"
	"github.com/kfrt/kfrt/tensor"
	"github.com/kfrt/kfrt/tfpb"
)

// A variable may be stored as slices, and may be restored as slices too, not always the same ones:
// TF1 partitions variables in the graph, and TF2 cuts them only to fit its files.

// wholeAxis is the length that stands for all of an axis.
const wholeAxis = -1

// region is a box inside a tensor.
type region struct{ start, shape tensor.Shape }

func wholeRegion(shape tensor.Shape) region { return region{make(tensor.Shape, len(shape)), shape} }

// addAxis extends r by a range of an axis of the given size, and reports whether the range fits.
func (r *region) addAxis(start, length int64, size int) bool {
	if length == wholeAxis {
		start, length = 0, int64(size)
	}
	r.start, r.shape = append(r.start, int(start)), append(r.shape, int(length))
	return start >= 0 && length >= 0 && start <= int64(size)-length
}

func (r region) intersect(other region) region {
	both := region{make(tensor.Shape, len(r.start)), make(tensor.Shape, len(r.start))}
	for axis, start := range r.start {
		both.start[axis] = max(start, other.start[axis])
		end := min(start+r.shape[axis], other.start[axis]+other.shape[axis])
		both.shape[axis] = max(0, end-both.start[axis])
	}
	return both
}

// linkParts finds the entries that hold the slices of whole.
func (c *checkpoint) linkParts(whole *entry, defs []*tfpb.TensorSliceProto) error {
	for _, def := range defs {
		if len(def.GetExtent()) != len(whole.shape) {
			return errors.New("a slice has another rank")
		}
		var r region
		key := sliceKeyPrefix(whole.name, len(whole.shape))
		for axis, extent := range def.GetExtent() {
			length := int64(wholeAxis)
			if extent.GetHasLength() != nil {
				length = extent.GetLength()
			}
			if !r.addAxis(extent.GetStart(), length, whole.shape[axis]) {
				return errors.New("a slice lies outside it")
			}
			key = appendOrderedInt(appendOrderedInt(key, extent.GetStart()), length)
		}
		// An entry that has its whole's name already is a slice that is listed twice.
		e := c.entries[string(key)]
		if e == nil || e.name != string(key) || e.dtype != whole.dtype || !e.shape.Equal(r.shape) {
			return fmt.Errorf("its slice of shape %v at %v is missing or malformed", r.shape, r.start)
		}
		e.name = whole.name
		whole.parts = append(whole.parts, part{r, e})
	}
	return nil
}

// sliceKeyPrefix starts the key of a slice, in an encoding that sorts as its fields do:
// a zero, the escaped name and its terminator, and the rank after its length in bytes.
func sliceKeyPrefix(name string, rank int) []byte {
	key := []byte("\x00" + strings.NewReplacer("\x00", "\x00\xff", "\xff", "\xff\x00").Replace(name) + "\x00\x01")
	if rank == 0 {
		return append(key, 0)
	}
	return append(key, 1, byte(rank))
}

// appendOrderedInt writes n in big-endian two's complement, in as few bytes as leave room
// for a header, which is one inverted leading bit per byte.
func appendOrderedInt(key []byte, n int64) []byte {
	sign := n >> 63
	size := bits.Len64(uint64(n^sign))/7 + 1
	wide := binary.BigEndian.AppendUint64([]byte{byte(sign), byte(sign)}, uint64(n))
	encoded := wide[len(wide)-size:]
	for bit := range size {
		encoded[bit/8] ^= 0x80 >> (bit % 8)
	}
	return append(key, encoded...)
}

// parseRegion reads which part of e a saver asks for. The spec is empty for all of it,
// or else like "10 4 5,3:-": the whole shape, then a start and a length or a dash for each axis.
func (e *entry) parseRegion(spec string) (region, error) {
	fields := strings.Fields(spec)
	if len(fields) == 0 {
		return wholeRegion(e.shape), nil
	}
	mismatch := status.Errorf(status.InvalidArgument, "variable %q has shape %v, but the graph restores the slice %q of it", e.name, e.shape, spec)
	ranges := strings.Split(fields[len(fields)-1], ":")
	if len(fields) != len(e.shape)+1 || len(ranges) != len(e.shape) {
		return region{}, mismatch
	}
	var r region
	for axis, size := range e.shape {
		start, length := int64(0), int64(wholeAxis)
		if ranges[axis] != "-" {
			if _, err := fmt.Sscanf(ranges[axis], "%d,%d", &start, &length); err != nil {
				return region{}, mismatch
			}
		}
		if fields[axis] != strconv.Itoa(size) || !r.addAxis(start, length, size) {
			return region{}, mismatch
		}
	}
	return r, nil
}

// partsWithin lists the stored parts that r needs, or fails if they do not fill it.
func (e *entry) partsWithin(r region) ([]part, error) {
	if e.parts == nil {
		return []part{{wholeRegion(e.shape), e}}, nil
	}
	var needed []part
	covered := 0
	for _, p := range e.parts {
		if n := r.intersect(p.region).shape.Len(); n > 0 {
			needed, covered = append(needed, p), covered+n
		}
	}
	if covered != r.shape.Len() || slices.ContainsFunc(needed, func(p part) bool { return p.entry.parts != nil }) {
		return nil, e.damaged("its slices do not add up to it")
	}
	return needed, nil
}

// assemble makes the tensor of region r from parts that have been read.
func assemble(dtype tensor.DType, r region, parts []part) (*tensor.Tensor, error) {
	if len(parts) == 1 && parts[0].region.shape.Equal(r.shape) {
		return parts[0].entry.value, nil
	}
	out, err := tensor.New(dtype, r.shape...)
	if err != nil || out.Len() == 0 {
		return out, err
	}
	for _, p := range parts {
		both := r.intersect(p.region)
		var copyAxis func(axis, to, from int)
		copyAxis = func(axis, to, from int) {
			to = to*r.shape[axis] + both.start[axis] - r.start[axis]
			from = from*p.region.shape[axis] + both.start[axis] - p.region.start[axis]
			if axis == len(r.shape)-1 {
				tensor.Copy(out, to, p.entry.value, from, both.shape[axis])
				return
			}
			for i := range both.shape[axis] {
				copyAxis(axis+1, to+i, from+i)
			}
		}
		copyAxis(0, 0, 0)
	}
	return out, nil
}
