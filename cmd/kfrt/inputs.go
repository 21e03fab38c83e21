package main

import (
	"bytes"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"path/filepath"
	"slices"
	"strings"

	"github.com/spf13/cobra"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"

	"github.com/kfrt/kfrt"
	"github.com/kfrt/kfrt/interop"
	"github.com/kfrt/kfrt/status"
	"github.com/kfrt/kfrt/tensor"
)

type inputFlags struct {
	each   []string
	all    string
	images imageFlags
}

// givenInput is an input from the command line. What tensor it is depends on what the model expects.
type givenInput struct {
	name, origin string
	decode       decoder
}

type decoder func(kfrt.TensorInfo) (*tensor.Tensor, error)

func (f *inputFlags) register(cmd *cobra.Command) {
	cmd.Flags().StringArrayVar(&f.each, "input", nil, "an input as `NAME=VALUE`, where VALUE is a .npy, JSON, PNG or JPEG file or a JSON literal; repeat for more")
	cmd.Flags().StringVar(&f.all, "inputs", "", "a `FILE` of inputs by name: a .npz archive or a JSON object")
	f.images.register(cmd)
}

func (f *inputFlags) read() (given []givenInput, err error) {
	if err := f.images.check(); err != nil {
		return nil, err
	}
	if f.all != "" {
		if given, err = readNamedInputs(f.all); err != nil {
			return nil, status.Annotate(err, "inputs %q", f.all)
		}
	}
	for _, argument := range f.each {
		name, value, named := strings.Cut(argument, "=")
		if !named || isJSON(argument) {
			name, value = "", argument
		}
		if slices.ContainsFunc(given, func(other givenInput) bool { return other.name == name }) {
			return nil, usagef("input %q is given twice", name)
		}
		input, err := f.readValue(value)
		if err != nil {
			return nil, err
		}
		input.name = name
		given = append(given, input)
	}
	return given, nil
}

func (f *inputFlags) readValue(value string) (givenInput, error) {
	if isJSON(value) || strings.IndexAny(value, `["`) == 0 {
		return givenInput{origin: "the command line", decode: jsonDecoder([]byte(value))}, nil
	}
	data, err := readInputFile(value)
	if errors.Is(err, fs.ErrNotExist) {
		return givenInput{}, status.Errorf(status.NotFound, "%q is no file, and no JSON literal (in which text needs double quotes)", value)
	}
	decode := func(info kfrt.TensorInfo) (*tensor.Tensor, error) { return f.decodeFile(value, data, info) }
	return givenInput{origin: fmt.Sprintf("%q", value), decode: decode}, err
}

func (f *inputFlags) decodeFile(path string, data []byte, info kfrt.TensorInfo) (*tensor.Tensor, error) {
	switch extension := strings.ToLower(filepath.Ext(path)); {
	case extension == ".npy" || bytes.HasPrefix(data, []byte("\x93NUMPY")):
		array, err := tensor.ReadNPY(bytes.NewReader(data))
		if err != nil {
			return nil, err
		}
		return arrayDecoder(array)(info)
	case extension == ".npz":
		return nil, status.Errorf(status.InvalidArgument, "a .npz archive holds arrays by name: pass it with --inputs")
	case info.DType == tensor.String && extension != ".json":
		// The model decodes the file itself.
		return tensor.Scalar(string(data)).Reshape(slices.Repeat([]int{1}, len(info.Shape.Dims))...)
	case isImage(data):
		return f.images.decode(data, info)
	}
	text, err := decodeText(data)
	if err != nil {
		return nil, err
	}
	return jsonDecoder(text)(info)
}

func readNamedInputs(path string) ([]givenInput, error) {
	data, err := readInputFile(path)
	if err != nil {
		return nil, err
	}
	decoders := map[string]decoder{}
	if bytes.HasPrefix(data, []byte("PK")) {
		arrays, err := tensor.ReadNPZ(bytes.NewReader(data), int64(len(data)))
		if err != nil {
			return nil, err
		}
		for name, array := range arrays {
			decoders[name] = arrayDecoder(array)
		}
	} else {
		var members map[string][]byte
		text, err := decodeText(data)
		if err == nil {
			members, err = jsonMembers(text)
		}
		if err != nil {
			return nil, status.Errorf(status.InvalidArgument, "the file is neither a .npz archive nor a JSON object: %w", err)
		}
		for name, member := range members {
			decoders[name] = jsonDecoder(member)
		}
	}
	var given []givenInput
	for _, name := range slices.Sorted(maps.Keys(decoders)) {
		given = append(given, givenInput{name, fmt.Sprintf("%q", path), decoders[name]})
	}
	return given, nil
}

// decodeText obeys and removes a byte order mark.
func decodeText(data []byte) ([]byte, error) {
	text, _, err := transform.Bytes(unicode.BOMOverride(transform.Nop), data)
	return text, err
}

func jsonDecoder(text []byte) decoder {
	return func(info kfrt.TensorInfo) (*tensor.Tensor, error) { return interop.FromJSON(text, info.DType) }
}

// arrayDecoder converts the dtypes that NumPy picks unasked, and float32 to the bfloat16 that it lacks.
// Any other dtype was chosen by someone, so a mismatch is left for the model to report.
func arrayDecoder(array *tensor.Tensor) decoder {
	return func(info kfrt.TensorInfo) (*tensor.Tensor, error) {
		isDefault := slices.Contains([]tensor.DType{tensor.Float64, tensor.Int64, tensor.Complex128}, array.DType())
		if isDefault || array.DType() == tensor.Float32 && info.DType == tensor.BFloat16 {
			return interop.Convert(array, info.DType)
		}
		return array, nil
	}
}
