package savedmodel

import (
	"bytes"
	"context"
	"encoding/binary"
	"fmt"
	"io/fs"
	"maps"
	"slices"
	"testing"
	"testing/fstest"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"github.com/syndtr/goleveldb/leveldb/opt"
	"github.com/syndtr/goleveldb/leveldb/table"
	"google.golang.org/protobuf/proto"

	"github.com/kfrt/kfrt/status"
	"github.com/kfrt/kfrt/tensor"
	"github.com/kfrt/kfrt/tfpb"
)

const dataFile = "variables/variables.data-00000-of-00001"

// saverOf returns a SavedModel whose saver restores one slice of key "w" into node "v".
func saverOf(slice string) string {
	return fmt.Sprintf(`meta_graphs { saver_def { restore_op_name: "assign" } graph_def {
		node { name: "v" op: "VariableV2" }
		node { name: "keys" op: "Const" attr { key: "value" value { tensor { string_val: "w" } } } }
		node { name: "slices" op: "Const" attr { key: "value" value { tensor { string_val: %q } } } }
		node { name: "read" op: "RestoreV2" input: ["keys", "keys", "slices"] }
		node { name: "assign" op: "Assign" input: ["v", "read"] } } }`, slice)
}

func marshal(t testing.TB, message proto.Message) []byte {
	data, err := proto.Marshal(message)
	require.NoError(t, err)
	return data
}

// modelOf writes the rows as an index, with another implementation of the format, and with compression.
func modelOf(t testing.TB, slice string, rows map[string][]byte, data []byte) fstest.MapFS {
	if rows[""] == nil {
		rows[""] = marshal(t, &tfpb.BundleHeaderProto{NumShards: 1})
	}
	var index bytes.Buffer
	writer := table.NewWriter(&index, &opt.Options{Compression: opt.SnappyCompression, BlockSize: 64})
	for _, key := range slices.Sorted(maps.Keys(rows)) {
		require.NoError(t, writer.Append([]byte(key), rows[key]))
	}
	require.NoError(t, writer.Close())
	return files("saved_model.pbtxt", saverOf(slice), indexFile, index.String(), dataFile, string(data))
}

// entryOf describes data as it lies at an offset of the data file.
func entryOf(t testing.TB, dtype tensor.DType, offset int, data []byte, dims ...int) *tfpb.BundleEntryProto {
	shaped, err := tensor.New(tensor.Uint8, dims...)
	require.NoError(t, err)
	return &tfpb.BundleEntryProto{
		Dtype: tfpb.DataType(dtype), Shape: shaped.Proto().GetTensorShape(),
		Offset: int64(offset), Size: int64(len(data)), Crc32C: maskChecksum(extendChecksum(0, data)),
	}
}

// columnsModel stores the matrix [[1,2,3],[4,5,6]] as its first column and the other two.
func columnsModel(t testing.TB, slice string) fstest.MapFS {
	data := []byte{1, 4, 2, 3, 5, 6}
	whole := entryOf(t, tensor.Uint8, 0, nil, 2, 3)
	for _, columns := range [][2]int64{{0, 1}, {1, 2}} {
		whole.Slices = append(whole.Slices, &tfpb.TensorSliceProto{Extent: []*tfpb.TensorSliceProto_Extent{
			{}, {Start: columns[0], HasLength: &tfpb.TensorSliceProto_Extent_Length{Length: columns[1]}},
		}})
	}
	return modelOf(t, slice, map[string][]byte{
		"w":                                     marshal(t, whole),
		"\x00w\x00\x01\x01\x02\x80\x7f\x80\x81": marshal(t, entryOf(t, tensor.Uint8, 0, data[:2], 2, 1)),
		"\x00w\x00\x01\x01\x02\x80\x7f\x81\x82": marshal(t, entryOf(t, tensor.Uint8, 2, data[2:], 2, 2)),
	}, data)
}

func restoreAll(t testing.TB, fsys fs.FS) ([]Restored, error) {
	m, err := OpenFS(fsys, ".")
	require.NoError(t, err)
	return m.Restore(t.Context(), nil)
}

func TestSlicesAreCutAndJoined(t *testing.T) {
	for slice, want := range map[string]string{
		"":            "uint8[2,3]{1, 2, 3, 4, 5, 6}",
		"2 3 -:1,2":   "uint8[2,2]{2, 3, 5, 6}",
		"2 3 1,1:0,2": "uint8[1,2]{4, 5}",
		"2 3 -:2,1":   "uint8[2,1]{3, 6}",
		"2 3 -:2,0":   "uint8[2,0]{}",
	} {
		restored, err := restoreAll(t, columnsModel(t, slice))
		require.NoError(t, err, slice)
		assert.Equal(t, "v", restored[0].Node)
		assert.Equal(t, want, restored[0].Values[0].String())
	}
	for _, slice := range []string{"2 4 -:-", "2 3 -:2,2", "2 3 -", "2 3 -:x"} {
		_, err := restoreAll(t, columnsModel(t, slice))
		assert.ErrorIs(t, err, status.InvalidArgument, slice)
	}
}

func TestOrderedIntegersSortAsNumbers(t *testing.T) {
	var keys []string
	for _, n := range []int64{-1 << 63, -8193, -65, -64, -1, 0, 63, 64, 8191, 8192, 1 << 55, 1 << 62, 1<<63 - 1} {
		keys = append(keys, string(appendOrderedInt(nil, n)))
	}
	assert.IsIncreasing(t, keys)
	assert.Equal(t, []byte{0xc0, 0x40}, appendOrderedInt(nil, 64))
}

func TestValuesLongerThanAChunkInEitherByteOrder(t *testing.T) {
	want := make([]uint32, chunkBytes/2+3)
	for i := range want {
		want[i] = uint32(i)
	}
	for endianness, order := range []binary.ByteOrder{binary.LittleEndian, binary.BigEndian} {
		data, err := binary.Append(nil, order, want)
		require.NoError(t, err)
		m, err := OpenFS(modelOf(t, "", map[string][]byte{
			"":  marshal(t, &tfpb.BundleHeaderProto{NumShards: 1, Endianness: tfpb.BundleHeaderProto_Endianness(endianness)}),
			"w": marshal(t, entryOf(t, tensor.Uint32, 0, data, len(want))),
		}, data), ".")
		require.NoError(t, err)
		restored, err := m.Restore(t.Context(), nil)
		require.NoError(t, err)
		assert.True(t, slices.Equal(want, tensor.Flat[uint32](restored[0].Values[0])))
		restored, err = m.Restore(t.Context(), func(string) bool { return false })
		require.NoError(t, err)
		assert.Empty(t, restored)
	}
}

func TestTablesAreRestored(t *testing.T) {
	m, err := OpenFS(suiteFS(t, "module_mutable_table"), "model")
	require.NoError(t, err)
	restored, err := m.Restore(t.Context(), nil)
	require.NoError(t, err)
	require.Len(t, restored, 1)
	assert.Equal(t, "LookupTableImportV2", restored[0].Op)
	keys, values := restored[0].Values[0], restored[0].Values[1]
	assert.Contains(t, tensor.Flat[string](keys), "apple")
	assert.Equal(t, tensor.Shape{keys.Len(), 2}, values.Shape())
}

func TestEveryAlteredOrMissingByteIsNoticed(t *testing.T) {
	recorded := fstest.MapFS{}
	for _, name := range []string{"saved_model.pb", indexFile, dataFile} {
		data, err := fs.ReadFile(suiteFS(t, "module_mutable_table"), "model/"+name)
		require.NoError(t, err)
		recorded[name] = &fstest.MapFile{Data: data}
	}
	m, err := OpenFS(recorded, ".")
	require.NoError(t, err)
	nothing := func(string) bool { return false }
	data := recorded[dataFile].Data
	for i := range data {
		data[i] ^= 0x10
		_, err := m.Restore(t.Context(), nothing)
		require.ErrorIs(t, err, status.DataLoss, "byte %d", i)
		require.ErrorContains(t, err, `variable "`)
		data[i] ^= 0x10
	}
	for _, name := range []string{indexFile, dataFile} {
		file := recorded[name]
		recorded[name] = &fstest.MapFile{Data: file.Data[:len(file.Data)-1]}
		_, err = m.Restore(t.Context(), nil)
		assert.ErrorIs(t, err, status.DataLoss)
		recorded[name] = &fstest.MapFile{Data: []byte("version https://git-lfs.github.com/spec/v1\n")}
		_, err = m.Restore(t.Context(), nil)
		assert.ErrorContains(t, err, "Git LFS pointer")
		delete(recorded, name)
		_, err = m.Restore(t.Context(), nil)
		assert.ErrorIs(t, err, status.NotFound)
		assert.ErrorContains(t, err, name)
		recorded[name] = file
	}
}

func TestEntriesThatLieAreRefused(t *testing.T) {
	data := []byte{1, 2, 3, 4}
	for name, alter := range map[string]func(*tfpb.BundleEntryProto){
		"huge shape":      func(e *tfpb.BundleEntryProto) { e.Shape.Dim[0].Size = 1 << 40 },
		"huge strings":    func(e *tfpb.BundleEntryProto) { e.Shape.Dim[0].Size, e.Dtype = 1<<30, tfpb.DataType_DT_STRING },
		"huge size":       func(e *tfpb.BundleEntryProto) { e.Size = 1 << 62 },
		"negative offset": func(e *tfpb.BundleEntryProto) { e.Offset = -1 },
		"no such shard":   func(e *tfpb.BundleEntryProto) { e.ShardId = 1 },
		"missing slice": func(e *tfpb.BundleEntryProto) {
			e.Slices = []*tfpb.TensorSliceProto{{Extent: []*tfpb.TensorSliceProto_Extent{{}}}}
		},
	} {
		e := entryOf(t, tensor.Uint8, 0, data, 4)
		alter(e)
		_, err := restoreAll(t, modelOf(t, "", map[string][]byte{"w": marshal(t, e)}, data))
		assert.ErrorIs(t, err, status.DataLoss, name)
		assert.ErrorContains(t, err, `variable "w"`, name)
	}
	_, err := restoreAll(t, modelOf(t, "", map[string][]byte{}, nil))
	assert.ErrorIs(t, err, status.NotFound)
}

func TestRecursiveSaverIsRefused(t *testing.T) {
	_, err := restoreAll(t, files("saved_model.pbtxt", `meta_graphs { saver_def { restore_op_name: "r" } graph_def {
		node { name: "r" op: "f" }
		library { function { signature { name: "f" } node_def { name: "a" op: "f" } node_def { name: "b" op: "f" } } } } }`))
	assert.ErrorIs(t, err, status.ResourceExhausted)
}

func TestRestoreStopsWithItsContext(t *testing.T) {
	m, err := OpenFS(columnsModel(t, ""), ".")
	require.NoError(t, err)
	ctx, cancel := context.WithCancel(t.Context())
	cancel()
	_, err = m.Restore(ctx, nil)
	assert.ErrorIs(t, err, status.Cancelled)
}

func FuzzCheckpointEntry(f *testing.F) {
	f.Add(marshal(f, entryOf(f, tensor.Int16, 0, []byte("abcd"), 2)), []byte("abcd"), "2 1,1")
	f.Add(marshal(f, entryOf(f, tensor.String, 0, []byte("\x01....a"), 1)), []byte("\x01....a"), "")
	f.Fuzz(func(t *testing.T, entry, data []byte, slice string) {
		m, err := OpenFS(modelOf(t, slice, map[string][]byte{"w": entry}, data), ".")
		if err != nil {
			return
		}
		if restored, err := m.Restore(t.Context(), nil); err == nil {
			assert.LessOrEqual(t, restored[0].Values[0].Len(), len(data))
		}
	})
}

// FuzzIndexBlock gives its block a valid checksum, or no input would reach the parser.
func FuzzIndexBlock(f *testing.F) {
	f.Add([]byte("\x00\x01\x01kv\x01\x01\x00l\x00\x00\x00\x00\x01\x00\x00\x00"), byte(0))
	f.Fuzz(func(t *testing.T, block []byte, compression byte) {
		file := append(slices.Clip(block), compression)
		file = binary.LittleEndian.AppendUint32(file, maskChecksum(extendChecksum(0, file)))
		total := 0
		_ = readBlock(file, 0, uint64(len(block)), func(key, value []byte) error {
			total += len(key) + len(value)
			return nil
		})
		assert.LessOrEqual(t, total, 2*maxGrowth*maxGrowth*len(file))
	})
}

func FuzzOpen(f *testing.F) {
	f.Add([]byte(saverOf("2 3 -:1,2")))
	fsys := columnsModel(f, "")
	f.Fuzz(func(t *testing.T, file []byte) {
		fsys["saved_model.pbtxt"].Data = file
		m, err := OpenFS(fsys, ".")
		if err == nil {
			_, err = m.Restore(t.Context(), nil)
		}
		assert.NotEqual(t, status.Unknown, status.CodeOf(err))
	})
}
