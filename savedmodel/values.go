package savedmodel

import (
	"context"
	"encoding/binary"
	"runtime"
	"sync/atomic"

	"golang.org/x/sync/errgroup"

	"github.com/kfrt/kfrt/internal/rawdata"
	"github.com/kfrt/kfrt/status"
	"github.com/kfrt/kfrt/tensor"
)

// chunkBytes is how much is read at a time: little enough to be still in cache for its checksum.
const chunkBytes = 256 << 10

// readValues verifies every stored entry, and keeps the values of the wanted ones.
func (c *checkpoint) readValues(ctx context.Context) error {
	entries := c.stored()
	group, ctx := errgroup.WithContext(ctx)
	var taken atomic.Int64
	for range min(runtime.GOMAXPROCS(0), len(entries)) {
		group.Go(func() error {
			scratch := make([]byte, chunkBytes)
			for i := taken.Add(1) - 1; i < int64(len(entries)); i = taken.Add(1) - 1 {
				if err := c.readValue(ctx, entries[i], scratch); err != nil {
					return err
				}
			}
			return nil
		})
	}
	return group.Wait()
}

func (c *checkpoint) readValue(ctx context.Context, e *entry, scratch []byte) error {
	switch {
	case e.dtype == tensor.String:
		return c.readStrings(ctx, e)
	case e.dtype == tensor.Variant && e.wanted:
		return c.readVariant(ctx, e)
	case !e.dtype.IsPlain() && e.wanted:
		return status.Errorf(status.Unimplemented, "variable %q has dtype %v, which cannot be restored", e.name, e.dtype)
	case !e.dtype.IsPlain():
		return nil
	}
	into := scratch
	if e.wanted {
		var err error
		if e.value, err = tensor.New(e.dtype, e.shape...); err != nil {
			return status.Annotate(err, "variable %q", e.name)
		}
		into = e.value.Bytes()
	}
	sum, err := c.readBytes(ctx, e, into)
	if err != nil {
		return err
	}
	if e.wanted {
		rawdata.Reorder(into, e.dtype.Size(), e.dtype.IsComplex(), c.bigEndian)
		if e.dtype == tensor.Bool {
			rawdata.NormalizeBools(into)
		}
	}
	return c.verify(e, sum)
}

// readBytes reads an entry's bytes and returns their CRC. A buffer of one chunk is reused for each.
func (c *checkpoint) readBytes(ctx context.Context, e *entry, buffer []byte) (sum uint32, err error) {
	for done := int64(0); done < e.size; done += chunkBytes {
		if err := ctx.Err(); err != nil {
			return 0, err
		}
		chunk := buffer[done%int64(len(buffer)):][:min(chunkBytes, e.size-done)]
		if n, err := c.shards[e.shard].ReadAt(chunk, e.offset+done); n < len(chunk) {
			return 0, e.damaged("reading %q: %v", c.shards[e.shard].name, err)
		}
		sum = extendChecksum(sum, chunk)
	}
	return sum, nil
}

// readAll reads an entry whose bytes have to be decoded.
func (c *checkpoint) readAll(ctx context.Context, e *entry) ([]byte, error) {
	if e.size > maxProtoBytes {
		return nil, status.Errorf(status.ResourceExhausted, "variable %q has %d bytes of %ss; the limit is %d", e.name, e.size, e.dtype, maxProtoBytes)
	}
	data := make([]byte, e.size)
	_, err := c.readBytes(ctx, e, data)
	return data, err
}

func (c *checkpoint) byteOrder() binary.AppendByteOrder {
	if c.bigEndian {
		return binary.BigEndian
	}
	return binary.LittleEndian
}

func (c *checkpoint) verify(e *entry, sum uint32) error {
	if maskChecksum(sum) != e.checksum {
		return e.damaged("its bytes in %q do not match their checksum", c.shards[e.shard].name)
	}
	return nil
}

// readStrings reads the lengths as varints, four bytes of their checksum, and then the text.
// The entry's checksum covers the same, but with each length as a fixed-size integer.
func (c *checkpoint) readStrings(ctx context.Context, e *entry) error {
	const lengthChecksumBytes = 4
	data, err := c.readAll(ctx, e)
	if err != nil {
		return err
	}
	lengths := make([]uint64, e.shape.Len())
	rest, ok := readVarints(data, lengths)
	if !ok || len(rest) < lengthChecksumBytes {
		return e.damaged("the lengths of its strings are malformed")
	}
	order := c.byteOrder()
	text := string(rest[lengthChecksumBytes:])
	values := make([]string, len(lengths))
	var fixedLengths []byte
	for i, length := range lengths {
		if length > uint64(len(text)) {
			return e.damaged("its strings are longer than its bytes")
		}
		values[i], text = text[:length], text[length:]
		fixedLengths = order.AppendUint32(fixedLengths, uint32(length))
	}
	if err := c.verify(e, extendChecksum(extendChecksum(0, fixedLengths), rest)); err != nil || !e.wanted {
		return err
	}
	e.value, err = tensor.Vector(values...).Reshape(e.shape...)
	return err
}
