package savedmodel

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"maps"
	"slices"

	"google.golang.org/protobuf/proto"

	"github.com/kfrt/kfrt/status"
	"github.com/kfrt/kfrt/tensor"
	"github.com/kfrt/kfrt/tfpb"
)

const (
	indexFile  = "variables/variables.index"
	dataFormat = "variables/variables.data-%05d-of-%05d"
)

// checkpoint is an index, and the open data files that its entries point into.
type checkpoint struct {
	entries   map[string]*entry
	shards    []*shard
	bigEndian bool
}

// entry is one row of the index. It has either bytes in a shard, or parts that do.
type entry struct {
	name  string // the checkpoint key, which a part has from its whole
	dtype tensor.DType
	shape tensor.Shape
	parts []part

	shard        int
	offset, size int64
	checksum     uint32

	wanted bool
	value  *tensor.Tensor // once read, if wanted
}

// part is where one stored slice lies in its whole.
type part struct {
	region region
	entry  *entry
}

// shard is one data file.
type shard struct {
	io.ReaderAt
	io.Closer
	name string
	size int64
}

// openCheckpoint reads the index, and checks it against the sizes of the data files.
func openCheckpoint(fsys fs.FS) (*checkpoint, error) {
	file, size, err := openRegular(fsys, indexFile)
	if err != nil {
		return nil, err
	}
	defer file.Close()
	index, err := readWhole(file, size, indexFile)
	if err != nil {
		return nil, err
	}
	if err := refuseLFSPointer(indexFile, index); err != nil {
		return nil, err
	}
	c := new(checkpoint)
	shardCount, err := c.parseIndex(index)
	if err != nil {
		return nil, status.Errorf(status.DataLoss, "%q is damaged: %w", indexFile, err)
	}
	for i := range shardCount {
		s, err := openShard(fsys, fmt.Sprintf(dataFormat, i, shardCount))
		if err != nil {
			c.close()
			return nil, err
		}
		c.shards = append(c.shards, s)
	}
	if err := c.checkPlaces(); err != nil {
		c.close()
		return nil, err
	}
	return c, nil
}

func (c *checkpoint) close() {
	for _, s := range c.shards {
		_ = s.Close() // It was only read.
	}
}

func openShard(fsys fs.FS, name string) (*shard, error) {
	file, size, err := openRegular(fsys, name)
	if err != nil {
		return nil, err
	}
	s := &shard{Closer: file, name: name, size: size}
	var seekable bool
	s.ReaderAt, seekable = file.(io.ReaderAt)
	if !seekable { // as in a zip archive
		var data []byte
		data, err = readWhole(file, size, name)
		s.ReaderAt = bytes.NewReader(data)
	}
	if err == nil {
		start := make([]byte, 64)
		n, _ := s.ReadAt(start, 0) // A failure will show again when the values are read.
		err = refuseLFSPointer(name, start[:n])
	}
	if err != nil {
		_ = s.Close()
		return nil, err
	}
	return s, nil
}

func (c *checkpoint) parseIndex(index []byte) (shardCount int, err error) {
	rows, err := readTable(index)
	if err != nil {
		return 0, err
	}
	var header tfpb.BundleHeaderProto
	if err := proto.Unmarshal(rows[""], &header); err != nil || header.GetNumShards() < 1 {
		return 0, errors.New("its header is missing or malformed")
	}
	delete(rows, "")
	c.bigEndian = header.GetEndianness() == tfpb.BundleHeaderProto_BIG
	c.entries = make(map[string]*entry, len(rows))
	sliced := make(map[string][]*tfpb.TensorSliceProto)
	for key, row := range rows {
		var def tfpb.BundleEntryProto
		if err := proto.Unmarshal(row, &def); err != nil {
			return 0, fmt.Errorf("the entry of variable %q is malformed", key)
		}
		shape := tensor.Shape(partialShape(def.GetShape()).Dims)
		if _, err := shape.CheckedLen(); err != nil {
			return 0, fmt.Errorf("variable %q has the impossible shape %v", key, shape)
		}
		c.entries[key] = &entry{
			name: key, dtype: tensor.DType(def.GetDtype()), shape: shape,
			shard: int(def.GetShardId()), offset: def.GetOffset(), size: def.GetSize(), checksum: def.GetCrc32C(),
		}
		if len(def.GetSlices()) > 0 {
			sliced[key] = def.GetSlices()
		}
	}
	for key, defs := range sliced {
		if err := c.linkParts(c.entries[key], defs); err != nil {
			return 0, fmt.Errorf("variable %q: %w", key, err)
		}
	}
	return int(header.GetNumShards()), nil
}

// stored lists the entries that have bytes, in the order of the files.
func (c *checkpoint) stored() []*entry {
	entries := slices.DeleteFunc(slices.Collect(maps.Values(c.entries)), func(e *entry) bool { return e.parts != nil })
	slices.SortFunc(entries, func(a, b *entry) int {
		return slices.Compare([]int64{int64(a.shard), a.offset, a.size}, []int64{int64(b.shard), b.offset, b.size})
	})
	return entries
}

// checkPlaces makes sure that each entry has bytes of its own, so that
// reading them all takes no more than the size of the files.
func (c *checkpoint) checkPlaces() error {
	ends := make([]int64, len(c.shards))
	for _, e := range c.stored() {
		if e.shard < 0 || e.shard >= len(c.shards) || e.size < 0 || e.offset < 0 || e.size > 0 && e.offset < ends[e.shard] {
			return e.damaged("its place in the data files is impossible")
		}
		if s := c.shards[e.shard]; e.size > s.size-e.offset {
			return e.damaged("%q is cut short: it has %d bytes, and the value takes %d from offset %d", s.name, s.size, e.size, e.offset)
		}
		if !e.sizeSuitsShape() {
			return e.damaged("%d bytes cannot be a %v%v", e.size, e.dtype, e.shape)
		}
		ends[e.shard] = max(ends[e.shard], e.offset+e.size)
	}
	return nil
}

func (e *entry) sizeSuitsShape() bool {
	count := int64(e.shape.Len())
	each := int64(e.dtype.Size())
	if e.dtype.IsPlain() {
		return e.size%each == 0 && e.size/each == count
	}
	return e.dtype != tensor.String || e.size >= count
}

func (e *entry) damaged(format string, args ...any) error {
	return status.Errorf(status.DataLoss, "variable %q: %s", e.name, fmt.Sprintf(format, args...))
}
