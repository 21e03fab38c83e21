package tensor

import (
	"math"
	"slices"

	"github.com/kfrt/kfrt/status"
)

// Join copies tensors, one after another along their first axis, into a new one. They must have the same
// dtype, and the same sizes on every other axis.
func Join(parts ...*Tensor) (*Tensor, error) {
	if len(parts) == 0 {
		return nil, status.Errorf(status.InvalidArgument, "there are no tensors to join")
	}
	rows := 0
	for i, part := range parts {
		if part == nil || part.Rank() == 0 {
			return nil, status.Errorf(status.InvalidArgument, "tensor %d has no first axis to be joined along", i)
		}
		if part.dtype != parts[0].dtype || !part.shape[1:].Equal(parts[0].shape[1:]) {
			return nil, status.Errorf(status.InvalidArgument, "tensor %d is %s%s, which cannot be joined to %s%s",
				i, part.dtype, part.shape, parts[0].dtype, parts[0].shape)
		}
		if part.shape[0] > math.MaxInt-rows {
			return nil, status.Errorf(status.ResourceExhausted, "the tensors have too many rows to be joined")
		}
		rows += part.shape[0]
	}
	shape := slices.Clone(parts[0].shape)
	shape[0] = rows
	joined, err := New(parts[0].dtype, shape...)
	if err != nil {
		return nil, err
	}
	offset := 0
	for _, part := range parts {
		Copy(joined, offset, part, 0, part.length)
		offset += part.length
	}
	return joined, nil
}

// Split undoes [Join]: it copies t into new tensors with these sizes on the first axis, which must add up to t's.
func Split(t *Tensor, rows ...int) ([]*Tensor, error) {
	if t == nil || t.Rank() == 0 {
		return nil, status.Errorf(status.InvalidArgument, "the tensor has no first axis to be split along")
	}
	if !addUpTo(rows, t.shape[0]) {
		return nil, status.Errorf(status.InvalidArgument, "a tensor of shape %s cannot be split into %v rows", t.shape, rows)
	}
	parts := make([]*Tensor, len(rows))
	shape := slices.Clone(t.shape)
	offset := 0
	for i := range parts {
		shape[0] = rows[i]
		part, err := New(t.dtype, shape...)
		if err != nil {
			return nil, err
		}
		Copy(part, 0, t, offset, part.length)
		offset += part.length
		parts[i] = part
	}
	return parts, nil
}

func addUpTo(sizes []int, total int) bool {
	for _, size := range sizes {
		if size < 0 || size > total {
			return false
		}
		total -= size
	}
	return total == 0
}
