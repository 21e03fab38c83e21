package interop

import (
	"bytes"
	"encoding/base64"
	"encoding/json"
	"errors"
	"fmt"
	"math"
	"regexp"
	"strconv"
	"strings"
	"unicode/utf8"

	"github.com/kfrt/kfrt/status"
	"github.com/kfrt/kfrt/tensor"
)

// binaryKey marks a string that is not UTF-8, as in TensorFlow Serving's REST API.
const binaryKey = "b64"

// stringOrNonFinite matches strings too, so that the words are not found inside one.
var stringOrNonFinite = regexp.MustCompile(`"(?:[^"\\]|\\.)*"|NaN|-?Infinity`)

func quoteNonFinite(data []byte) []byte {
	if !bytes.ContainsAny(data, "NI") {
		return data
	}
	return stringOrNonFinite.ReplaceAllFunc(data, func(token []byte) []byte {
		if token[0] == '"' {
			return token
		}
		return strconv.AppendQuote(nil, string(token))
	})
}

// FromJSON reads a JSON value, or arrays of them nested to any depth, as a tensor of the given dtype.
// Integers stay exact to 64 bits, and each value must fit as for [Convert]. What JSON has no form for
// is written as [ToJSON] writes it, or for floats as Python does, with a bare NaN or Infinity.
func FromJSON(data []byte, dtype tensor.DType) (*tensor.Tensor, error) {
	if dtype.IsFloat() || dtype.IsComplex() {
		data = quoteNonFinite(data)
	}
	root, err := decodeJSON(data)
	if err != nil {
		return nil, err
	}
	var shape tensor.Shape
	for list, ok := root.([]any); ok; list, ok = list[0].([]any) {
		shape = append(shape, len(list))
		if len(list) == 0 {
			break
		}
	}
	elements, err := appendLeaves(nil, root, shape)
	if err != nil {
		return nil, err
	}
	t, err := tensor.New(dtype, shape...)
	if err == nil {
		err = checkNestable(t)
	}
	if err != nil {
		return nil, err
	}
	set := jsonSetter(t)
	for i, element := range elements {
		if !set(i, element) {
			text, _ := json.Marshal(element) // It came from JSON.
			return nil, status.Errorf(status.InvalidArgument, "element %d, %.60s, does not fit %v", i, text, dtype)
		}
	}
	return t, nil
}

func decodeJSON(data []byte) (any, error) {
	if !utf8.Valid(data) { // The decoder would silently replace such bytes.
		return nil, status.Errorf(status.InvalidArgument, "invalid JSON: the text is not UTF-8")
	}
	err := json.Unmarshal(data, new(json.RawMessage)) // Unlike a Decoder, this also rejects trailing text.
	if syntax, ok := errors.AsType[*json.SyntaxError](err); ok {
		line := 1 + bytes.Count(data[:max(0, syntax.Offset-1)], []byte("\n"))
		return nil, status.Errorf(status.InvalidArgument, "invalid JSON on line %d: %w", line, err)
	}
	decoder := json.NewDecoder(bytes.NewReader(data))
	decoder.UseNumber()
	var root any
	err = decoder.Decode(&root)
	return root, err
}

func appendLeaves(leaves []any, value any, shape tensor.Shape) (_ []any, err error) {
	list, isList := value.([]any)
	switch {
	case isList != (len(shape) > 0):
		return nil, status.Errorf(status.InvalidArgument, "the arrays are not all nested equally deep")
	case !isList:
		return append(leaves, value), nil
	case len(list) != shape[0]:
		return nil, errRagged(len(list), shape[0])
	}
	for _, item := range list {
		if leaves, err = appendLeaves(leaves, item, shape[1:]); err != nil {
			return nil, err
		}
	}
	return leaves, nil
}

func jsonSetter(t *tensor.Tensor) func(i int, element any) bool {
	if t.DType() == tensor.String {
		values := tensor.Flat[string](t)
		return func(i int, element any) (ok bool) {
			values[i], ok = jsonString(element)
			return ok
		}
	}
	write := numberWriter(t)
	return func(i int, element any) bool {
		n, ok := jsonNumber(element, t.DType())
		return ok && write(i, n)
	}
}

func jsonString(element any) (string, bool) {
	if object, ok := element.(map[string]any); ok && len(object) == 1 {
		encoded, ok := object[binaryKey].(string)
		decoded, err := base64.StdEncoding.DecodeString(encoded)
		return string(decoded), ok && err == nil
	}
	text, ok := element.(string)
	return text, ok
}

func jsonNumber(element any, dtype tensor.DType) (number, bool) {
	switch element := element.(type) {
	case bool:
		if element {
			return fromInteger[uint8](1), dtype == tensor.Bool
		}
		return number{}, dtype == tensor.Bool
	case json.Number:
		return parseNumber(element.String())
	case string:
		if dtype.IsComplex() {
			x, err := strconv.ParseComplex(element, 128)
			return fromComplex(x), err == nil
		}
		return parseNumber(element) // Many writers quote 64-bit integers.
	}
	return number{}, false
}

func parseNumber(text string) (number, bool) {
	x, err := strconv.ParseFloat(text, 64)
	digits, fraction, _ := strings.Cut(strings.TrimPrefix(text, "-"), ".")
	if magnitude, err := strconv.ParseUint(digits, 10, 64); err == nil && strings.Trim(fraction, "0") == "" {
		return number{real: x, isInteger: true, magnitude: magnitude}, true
	}
	n := fromFloat(x)
	n.isInteger = n.isInteger && n.magnitude < 1<<53 // Beyond that, x may have been rounded.
	return n, err == nil
}

// ToJSON writes t as JSON arrays nested as deep as its rank. Values that JSON lacks become strings:
// "NaN", "Infinity", "-Infinity", and complex numbers such as "(1+2i)". A string that is not UTF-8
// becomes {"b64": "..."}.
func ToJSON(t *tensor.Tensor) ([]byte, error) {
	if err := checkNestable(t); err != nil {
		return nil, err
	}
	return appendJSON(nil, t, 0, t.Shape()), nil
}

func appendJSON(out []byte, t *tensor.Tensor, index int, shape tensor.Shape) []byte {
	if len(shape) == 0 {
		text, _ := json.Marshal(jsonElement(t.At(index))) // What it would refuse has been replaced.
		return append(out, text...)
	}
	out = append(out, '[')
	for i := range shape[0] {
		if i > 0 {
			out = append(out, ',')
		}
		out = appendJSON(out, t, index*shape[0]+i, shape[1:])
	}
	return append(out, ']')
}

func jsonElement(element any) any {
	var x float64
	switch element := element.(type) {
	case float32:
		x = float64(element)
	case float64:
		x = element
	case complex64, complex128:
		return fmt.Sprint(element)
	case string:
		if !utf8.ValidString(element) {
			return map[string][]byte{binaryKey: []byte(element)}
		}
	}
	switch {
	case math.IsNaN(x):
		return "NaN"
	case math.IsInf(x, 1):
		return "Infinity"
	case math.IsInf(x, -1):
		return "-Infinity"
	}
	return element
}
