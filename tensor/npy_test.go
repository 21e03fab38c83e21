package tensor_test

import (
	"archive/zip"
	"bytes"
	"strconv"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/kfrt/kfrt/status"
	"github.com/kfrt/kfrt/tensor"
)

func npyFile(descr, fortran, shape, data string) []byte {
	header := "{'descr': " + descr + ", 'fortran_order': " + fortran + ", 'shape': (" + shape + "), }\n"
	return []byte("\x93NUMPY\x01\x00" + string([]byte{byte(len(header)), 0}) + header + data)
}

func TestReadNPYReadsEveryLayout(t *testing.T) {
	for want, file := range map[string][]byte{
		"uint8[2,3]{1, 3, 5, 2, 4, 6}":          npyFile("'|u1'", "True", "2, 3", "\x01\x02\x03\x04\x05\x06"),
		"int8[2,1,2,2]{0, 4, 2, 6, 1, 5, 3, 7}": npyFile("'|i1'", "True", "2, 1, 2, 2", "\x00\x01\x02\x03\x04\x05\x06\x07"),
		"int16[2]{1, -256}":                     npyFile("'>i2'", "False", "2L,", "\x00\x01\xff\x00"),
		"complex64[]{(1-2i)}":                   npyFile("'>c8'", "False", "", "\x3f\x80\x00\x00\xc0\x00\x00\x00"),
		`string[2]{"é", "ab"}`:                  npyFile("'<U2'", "False", "2,", "\xe9\x00\x00\x00\x00\x00\x00\x00a\x00\x00\x00b\x00\x00\x00"),
		`string[]{"€"}`:                         npyFile("'>U1'", "False", "", "\x00\x00\x20\xac"),
		`string[2,2]{"a", "c", "b", "d"}`:       npyFile("'|S1'", "True", "2, 2", "abcd"),
		`string[2,2]{"", "", "", ""}`:           npyFile("'|S0'", "True", "2, 2", ""),
	} {
		got, err := tensor.ReadNPY(bytes.NewReader(file))
		require.NoError(t, err, want)
		assert.Equal(t, want, got.String())
	}
}

func TestReadNPYRefusals(t *testing.T) {
	for _, c := range []struct {
		file []byte
		code status.Code
		text string
	}{
		{[]byte("[1, 2]"), status.InvalidArgument, "not a .npy file"},
		{npyFile("'<f4'", "False", "2,", "1234"), status.DataLoss, "cut short"},
		{npyFile("'<f4'", "False", "x,", ""), status.InvalidArgument, "shape"},
		{npyFile("'<f4'", "False", "1099511627776,", ""), status.ResourceExhausted, ""},
		{npyFile("'|O'", "False", "1,", ""), status.Unimplemented, "pickled"},
		{npyFile("[('a', '<f4')]", "False", "1,", ""), status.Unimplemented, "named fields"},
	} {
		_, err := tensor.ReadNPY(bytes.NewReader(c.file))
		assert.ErrorIs(t, err, c.code)
		assert.ErrorContains(t, err, c.text)
	}
}

func TestNPZRoundTrip(t *testing.T) {
	arrays := map[string]*tensor.Tensor{}
	for i, array := range storableTensors(t) {
		arrays["scope/node:"+strconv.Itoa(i)] = array
	}
	var file bytes.Buffer
	require.NoError(t, tensor.WriteNPZ(&file, arrays))
	again, err := tensor.ReadNPZ(bytes.NewReader(file.Bytes()), int64(file.Len()))
	require.NoError(t, err)
	require.Len(t, again, len(arrays))
	for name, array := range arrays {
		assert.Equal(t, array.String(), again[name].String())
	}
}

func TestWriteNPYWidensBFloat16(t *testing.T) {
	var file bytes.Buffer
	require.NoError(t, tensor.WriteNPY(&file, tensor.Vector(tensor.BF16From(1.5))))
	again, err := tensor.ReadNPY(&file)
	require.NoError(t, err)
	assert.Equal(t, "float32[1]{1.5}", again.String())
}

func TestCompressedNPZSharesOneLimit(t *testing.T) {
	var file bytes.Buffer
	archive := zip.NewWriter(&file)
	for _, name := range []string{"a.npy", "b.npy"} {
		member, err := archive.Create(name)
		require.NoError(t, err)
		require.NoError(t, tensor.WriteNPY(member, tensor.Vector(make([]uint8, 600)...)))
	}
	require.NoError(t, archive.Close())

	arrays, err := tensor.Decoder{MaxBytes: 1200}.ReadNPZ(bytes.NewReader(file.Bytes()), int64(file.Len()))
	require.NoError(t, err)
	assert.Equal(t, 600, arrays["b"].Len())
	_, err = tensor.Decoder{MaxBytes: 1199}.ReadNPZ(bytes.NewReader(file.Bytes()), int64(file.Len()))
	assert.ErrorIs(t, err, status.ResourceExhausted)
}

func TestReadNPZNoticesDamage(t *testing.T) {
	var file bytes.Buffer
	require.NoError(t, tensor.WriteNPZ(&file, map[string]*tensor.Tensor{"x": tensor.Vector("marker")}))
	damaged := bytes.Replace(file.Bytes(), []byte("marker"), []byte("Marker"), 1)
	_, err := tensor.ReadNPZ(bytes.NewReader(damaged), int64(len(damaged)))
	assert.ErrorIs(t, err, status.DataLoss)
	assert.ErrorContains(t, err, `array "x"`)
}

func FuzzReadNPY(f *testing.F) {
	f.Add(npyFile("'>i2'", "True", "2, 2", "12345678"))
	f.Add(npyFile("'<U1'", "False", "", "a\x00\x00\x00"))
	f.Fuzz(func(t *testing.T, data []byte) {
		decoded, err := tensor.Decoder{MaxBytes: 1 << 16}.ReadNPY(bytes.NewReader(data))
		if err != nil {
			return
		}
		var file bytes.Buffer
		require.NoError(t, tensor.WriteNPY(&file, decoded))
		again, err := tensor.ReadNPY(&file)
		require.NoError(t, err)
		assert.Equal(t, decoded.String(), again.String())
	})
}
