package parseops

import (
	"cmp"
	"encoding/binary"
	"math"

	"google.golang.org/protobuf/encoding/protowire"

	"github.com/kfrt/kfrt/status"
	"github.com/kfrt/kfrt/tensor"
)

// column holds one feature of all records. A row is the values of one Feature message: a record has one row
// of a plain feature, and one per step of a feature list.
type column struct {
	dtype   tensor.DType
	floats  []float32
	ints    []int64
	strings []string
	// rowSplits divides the values into rows, and recordSplits the rows into records.
	rowSplits, recordSplits []int
	err                     error
}

func (c *column) reset(dtype tensor.DType) {
	*c = column{dtype, c.floats[:0], c.ints[:0], c.strings[:0], append(c.rowSplits[:0], 0), append(c.recordSplits[:0], 0), nil}
}

// release lets go of the records, and of memory that only an unusual batch needs.
func (c *column) release() {
	const mostKept = 1 << 14
	clear(c.strings)
	if c.count()+len(c.rowSplits)+len(c.recordSplits) > mostKept {
		*c = column{}
	}
}

func (c *column) count() int { return len(c.floats) + len(c.ints) + len(c.strings) }

// copyTo writes the values from first up to end to dst, starting at its element to.
func (c *column) copyTo(dst *tensor.Tensor, to, first, end int) {
	switch c.dtype {
	case tensor.Float32:
		copy(tensor.Flat[float32](dst)[to:], c.floats[first:end])
	case tensor.Int64:
		copy(tensor.Flat[int64](dst)[to:], c.ints[first:end])
	default:
		copy(tensor.Flat[string](dst)[to:], c.strings[first:end])
	}
}

// fillScalars writes the one float of each record, or the default.
func (c *column) fillScalars(out []float32, defaultValue float32) {
	for record := range out {
		out[record] = defaultValue
		if first := c.rowSplits[c.recordSplits[record]]; first < c.rowSplits[c.recordSplits[record+1]] {
			out[record] = c.floats[first]
		}
	}
}

// fillPairs writes the record of each value, and its place in that.
func (c *column) fillPairs(indices []int64) {
	value := 0
	for record, endRow := range c.recordSplits[1:] {
		for first, end := value, c.rowSplits[endRow]; value < end; value++ {
			indices[2*value], indices[2*value+1] = int64(record), int64(value-first)
		}
	}
}

// listDTypes holds the dtype of each field of a Feature, by its number.
var listDTypes = [...]tensor.DType{1: tensor.String, 2: tensor.Float32, 3: tensor.Int64}

// addRow reads a Feature, and returns how many values it has. One that holds no list counts as absent.
func (c *column) addRow(record string, feature span) (count int, isPresent bool, err error) {
	before := c.count()
	if text := record[feature.start:feature.end]; c.dtype == tensor.Float32 && c.addOneFloat(text) ||
		c.dtype == tensor.String && c.addShortStrings(text, false) {
		c.rowSplits = append(c.rowSplits, c.count())
		return c.count() - before, true, nil
	}
	lists := readFields(record, feature)
	for err == nil && lists.next() {
		if int(lists.number) >= len(listDTypes) || lists.wireType != protowire.BytesType {
			continue
		}
		if dtype := listDTypes[lists.number]; dtype != c.dtype {
			return 0, false, status.Errorf(status.InvalidArgument, "it holds %s, not %s", dtype, c.dtype)
		}
		isPresent = true
		err = c.addValues(readFields(record, lists.body))
	}
	c.rowSplits = append(c.rowSplits, c.count())
	return c.count() - before, isPresent, cmp.Or(err, lists.err())
}

// addValues takes numbers packed or not: the body of a lone number is a packed list of one.
func (c *column) addValues(list fieldReader) error {
	for list.next() {
		switch isPacked := list.wireType == protowire.BytesType; {
		case list.number != repeatedField:
		case c.dtype == tensor.String && isPacked:
			c.strings = append(c.strings, list.text())
		case c.dtype == tensor.Float32 && (isPacked && len(list.text())%4 == 0 || list.wireType == protowire.Fixed32Type):
			for rest := list.text(); rest != ""; rest = rest[4:] {
				c.floats = append(c.floats, math.Float32frombits(binary.LittleEndian.Uint32([]byte(rest[:4]))))
			}
		case c.dtype == tensor.Int64 && (isPacked || list.wireType == protowire.VarintType):
			numbers := readFields(list.record, list.body)
			for numbers.rest.start < numbers.rest.end {
				c.ints = append(c.ints, int64(numbers.varint()))
			}
			list.isMalformed = list.isMalformed || numbers.isMalformed
		default:
			list.fail()
		}
	}
	return list.err()
}
