package lookupops_test

import (
	"testing"
	"testing/fstest"

	"github.com/kfrt/kfrt/kerneltest"
	"github.com/kfrt/kfrt/status"
	"github.com/kfrt/kfrt/tensor"
)

const lineNumber, wholeLine = -1, -2

// vocabulary returns a table from strings to integers, and the call that fills it from a file.
func vocabulary(t *testing.T, contents string, keyIndex, valueIndex int) (table, kerneltest.Call) {
	h := newTable(t, kerneltest.Op("HashTableV2"), tensor.String, tensor.Int64)
	h.env.Open = fstest.MapFS{"words.txt": {Data: []byte(contents)}}.Open
	return h, h.op("InitializeTableFromTextFileV2", tensor.Scalar("words.txt")).Attr("key_index", keyIndex).Attr("value_index", valueIndex)
}

func TestTextFileFillsATable(t *testing.T) {
	query := tensor.Vector("a", "b c", "d")

	h, load := vocabulary(t, "a\r\nb c\r\nd", wholeLine, lineNumber)
	load.Attr("offset", 10).Run(t)
	load.Run(t) // a second time changes nothing
	h.op("LookupTableFindV2", query, unknown).Expect(t, tensor.Vector[int64](10, 11, 12))

	h, load = vocabulary(t, "7,a,x\n-3,b c\n9,d\n", 1, 0)
	load.Attr("delimiter", ",").Attr("vocab_size", 2).Run(t)
	h.op("LookupTableFindV2", query, unknown).Expect(t, tensor.Vector[int64](7, -3, -1))
}

func TestBadTextFileNamesItsLine(t *testing.T) {
	for _, c := range []struct {
		contents, message string
		code              status.Code
	}{
		{"", "no lines", status.OutOfRange},
		{"a\t1\n\nb\t2", "line 2", status.InvalidArgument},
		{"a\t1\nb", "1 columns", status.InvalidArgument},
		{"a\tone", `"one"`, status.InvalidArgument},
		{"a\t1\na\t2", `"a"`, status.FailedPrecondition},
	} {
		h, load := vocabulary(t, c.contents, 0, 1)
		load.ExpectError(t, c.code, "words.txt", c.message)
		h.op("LookupTableFindV2", tensor.Scalar("a"), unknown).ExpectError(t, status.FailedPrecondition)
	}

	h, load := vocabulary(t, "a\n", wholeLine, lineNumber)
	load.Attr("vocab_size", 2).ExpectError(t, status.InvalidArgument, "vocab_size")
	load.Attr("key_index", lineNumber).ExpectError(t, status.InvalidArgument, "string")
	h.env.Open = nil
	load.ExpectError(t, status.PermissionDenied)
}
