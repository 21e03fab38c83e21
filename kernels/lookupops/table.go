package lookupops

import (
	"cmp"
	"slices"
	"sync"

	"github.com/kfrt/kfrt/fallback"
	"github.com/kfrt/kfrt/kernels/internal/kernelkit"
	"github.com/kfrt/kfrt/kernels/internal/textkit"
	"github.com/kfrt/kfrt/status"
	"github.com/kfrt/kfrt/tensor"
)

type tableKind int

const (
	// static tables are filled once, and then only read.
	static tableKind = iota
	mutable
	// dense tables are mutable, may have vectors as keys, and have reserved keys.
	dense
)

// layout is what never changes about a table.
type layout struct {
	name                 string
	kind                 tableKind
	keyDType, valueDType tensor.DType
	keyShape, valueShape tensor.Shape
	reservedKeys         []*tensor.Tensor
}

func (l *layout) newEntries(capacity int) (*entries, error) {
	keys, keysErr := tensor.New(l.keyDType, 0, l.keyShape.Len())
	values, valuesErr := tensor.New(l.valueDType, 0, l.valueShape.Len())
	if err := cmp.Or(keysErr, valuesErr); err != nil {
		return nil, err
	}
	// Keys may repeat, so their count is only a hint, and a huge one is not trusted.
	const largestHint = 1 << 20
	e := &entries{index: newKeyIndex(l.keyDType, keys.Dim(1), min(capacity, largestHint)), keys: keys, values: values}
	for _, key := range l.reservedKeys {
		e.index.add([]int{0}, key, func() int { return reserved })
	}
	return e, nil
}

func (l *layout) checkDTypes(keys, values tensor.DType) error {
	if keys != l.keyDType || values != l.valueDType {
		return status.Errorf(status.InvalidArgument, "table %q maps %s to %s, not %s to %s", l.name, l.keyDType, l.valueDType, keys, values)
	}
	return nil
}

// checkTupleText bounds the text of keys of several strings. Each is copied into one, though the strings may share their bytes.
func (l *layout) checkTupleText(ctx *fallback.OpKernelContext, keys *tensor.Tensor) error {
	if len(l.keyShape) == 0 || keys.DType() != tensor.String {
		return nil
	}
	if limit := ctx.Limits().TensorBytes; textkit.Size(tensor.Flat[string](keys)) > limit {
		return status.Errorf(status.ResourceExhausted, "the text of the keys of table %q is over the limit of %d bytes", l.name, limit)
	}
	return nil
}

// appendValuesShape appends the shape of the values that go with keys.
func (l *layout) appendValuesShape(dst tensor.Shape, keys *tensor.Tensor) (tensor.Shape, error) {
	outer := keys.Rank() - len(l.keyShape)
	if outer < 0 || !keys.Shape()[outer:].Equal(l.keyShape) {
		return nil, status.Errorf(status.InvalidArgument, "the shape of the keys must end with %s, got %s", l.keyShape, keys.Shape())
	}
	return append(append(dst, keys.Shape()[:outer]...), l.valueShape...), nil
}

func (l *layout) checkPairs(keys, values *tensor.Tensor) error {
	shape, err := l.appendValuesShape(kernelkit.CopyShape(), keys)
	return cmp.Or(l.checkDTypes(keys.DType(), values.DType()), err, kernelkit.CheckShape(values, "the values", shape...))
}

// checkBuckets is [layout.checkPairs] for a dense table's export, where a scalar is a vector of one element.
func (l *layout) checkBuckets(keys, values *tensor.Tensor) error {
	buckets := l.countKeys(keys)
	return cmp.Or(l.checkDTypes(keys.DType(), values.DType()),
		kernelkit.CheckShape(keys, "the keys", buckets, l.keyShape.Len()), kernelkit.CheckShape(values, "the values", buckets, l.valueShape.Len()))
}

func (l *layout) countKeys(keys *tensor.Tensor) int { return keys.Len() / l.keyShape.Len() }

// table is the value in a table's handle.
type table struct {
	layout
	mu sync.RWMutex
	// entries is nil until a static table has been filled.
	entries *entries
}

// PayloadBytes implements [invoke.Sized]. A static table is one of the model's weights, and no call's memory.
func (t *table) PayloadBytes() int {
	if t.kind == static {
		return 0
	}
	t.mu.RLock()
	defer t.mu.RUnlock()
	if t.entries == nil {
		return 0
	}
	return t.entries.payload + len(t.entries.keys.Bytes()) + len(t.entries.values.Bytes())
}

// locate returns the row of each key, in scratch memory. The caller holds the lock.
func (t *table) locate(ctx *fallback.OpKernelContext, keys *tensor.Tensor) ([]int, error) {
	if t.entries == nil {
		return nil, status.Errorf(status.FailedPrecondition, "table %q is not initialised", t.name)
	}
	rows, err := fallback.Scratch[int](ctx, t.countKeys(keys))
	if err == nil {
		err = t.entries.index.find(ctx, rows, keys)
	}
	if err == nil && t.kind == dense && slices.Contains(rows, reserved) {
		err = status.Errorf(status.InvalidArgument, "the empty_key and deleted_key of table %q cannot be used as keys", t.name)
	}
	return rows, err
}

// edit runs change under the lock, with the rows that keys have now.
func (t *table) edit(ctx *fallback.OpKernelContext, keys *tensor.Tensor, change func(rows []int) error) error {
	if t.kind == static {
		return status.Errorf(status.Unimplemented, "table %q is static, and cannot be changed", t.name)
	}
	t.mu.Lock()
	defer t.mu.Unlock()
	rows, err := t.locate(ctx, keys)
	if err != nil {
		return err
	}
	return change(rows)
}

// replace makes the pairs, whose shapes have been checked, all that the table holds. A static table that
// has been filled stays as it is; like TensorFlow, it only checks that the count of pairs is the same.
func (t *table) replace(ctx *fallback.OpKernelContext, keys, values *tensor.Tensor) error {
	count := t.countKeys(keys)
	filled, rows, err := t.entriesOf(ctx, count, keys, values)
	if err != nil {
		return err
	}
	if t.kind == static && filled.size() < count {
		for i, row := range rows {
			if !filled.holds(row, values, i) {
				return status.Errorf(status.FailedPrecondition, "table %q is given two values for the key %#v", t.name, keys.At(i))
			}
		}
	}
	t.mu.Lock()
	defer t.mu.Unlock()
	if t.kind != static || t.entries == nil {
		t.entries = filled
	} else if t.entries.size() != filled.size() {
		return status.Errorf(status.FailedPrecondition, "table %q was already initialised with other data", t.name)
	}
	return nil
}

func (t *table) entriesOf(ctx *fallback.OpKernelContext, count int, keys, values *tensor.Tensor) (*entries, []int, error) {
	rows, rowsErr := fallback.Scratch[int](ctx, count)
	filled, err := t.newEntries(count)
	if err = cmp.Or(rowsErr, err); err == nil {
		err = filled.makeRoom(count, ctx.Limits().TensorBytes)
	}
	if err == nil {
		filled.insert(rows, keys, values)
	}
	return filled, rows, err
}
