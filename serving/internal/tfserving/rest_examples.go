package tfserving

import (
	"math"

	"google.golang.org/protobuf/encoding/protowire"

	"github.com/kfrt/kfrt/serving/internal/tensorjson"
	"github.com/kfrt/kfrt/status"
	"github.com/kfrt/kfrt/tensor"
)

func (a *API) restClassify(c *call, d *document) ([]byte, error) {
	examples, err := d.readExamples()
	if err != nil {
		return nil, err
	}
	result, err := a.classify(c, d.signature, examples, d.lease)
	if err != nil {
		return nil, err
	}
	out := []byte(`{"results":[`)
	for _, row := range result.GetClassifications() {
		out = append(tensorjson.Separate(out), '[')
		for _, class := range row.GetClasses() {
			out = append(tensorjson.Separate(out), '[')
			out = tensorjson.AppendString(out, class.GetLabel())
			out = tensorjson.AppendFloat(append(out, ','), float64(class.GetScore()), 32)
			out = append(out, ']')
		}
		out = append(out, ']')
	}
	return append(out, "]}\n"...), nil
}

func (a *API) restRegress(c *call, d *document) ([]byte, error) {
	examples, err := d.readExamples()
	if err != nil {
		return nil, err
	}
	result, err := a.regress(c, d.signature, examples, d.lease)
	if err != nil {
		return nil, err
	}
	out := []byte(`{"results":[`)
	for _, regression := range result.GetRegressions() {
		out = tensorjson.AppendFloat(tensorjson.Separate(out), float64(regression.GetValue()), 32)
	}
	return append(out, "]}\n"...), nil
}

// readExamples returns a vector of serialised tf.Examples, each with the context in front of it.
func (d *document) readExamples() (*tensor.Tensor, error) {
	if d.examples == nil {
		return nil, status.Errorf(status.InvalidArgument, "key 'examples' is expected and was not found")
	}
	var encoder exampleEncoder
	var context []byte
	if d.context != nil {
		context = encoder.appendExample(nil, d.context)
		if err := d.context.End(); err != nil {
			return nil, status.Annotate(err, "the context")
		}
	}
	s := d.examples
	var records []string
	record := context
	for i := range s.Elements() {
		record = encoder.appendExample(record[:len(context)], s)
		s.Fail(d.lease.Reserve(1, len(record)+2*tensor.String.Size()))
		if s.Err() != nil {
			return nil, status.Annotate(s.Err(), "example %d", i)
		}
		records = append(records, string(record))
	}
	if len(records) == 0 {
		s.Failf("'examples' value is an empty array")
	}
	return tensor.Vector(records...), s.End()
}

// The fields of a Feature, by the kind of its list. Every other field that is written here has number 1, but
// for a map entry's value.
const (
	bytesList protowire.Number = 1 + iota
	floatList
	int64List
)

var listKinds = map[protowire.Number]string{bytesList: "bytes", floatList: "float", int64List: "int64"}

// exampleEncoder writes JSON objects in tf.Example's wire format. Its buffers are for the nested messages.
type exampleEncoder struct{ features, entry, feature, list, values []byte }

func appendField(out []byte, number protowire.Number, value []byte) []byte {
	return protowire.AppendBytes(protowire.AppendTag(out, number, protowire.BytesType), value)
}

func (e *exampleEncoder) appendExample(out []byte, s *tensorjson.Scanner) []byte {
	e.features = e.features[:0]
	for name := range s.Members() {
		e.readFeature(s, name)
		e.entry = appendField(e.entry[:0], 1, []byte(name))
		e.entry = appendField(e.entry, 2, e.feature)
		e.features = appendField(e.features, 1, e.entry)
	}
	return appendField(out, 1, e.features)
}

// readFeature reads one value or a list of them into e.feature.
func (e *exampleEncoder) readFeature(s *tensorjson.Scanner, name string) {
	e.values = e.values[:0]
	var kind protowire.Number
	if s.Peek() != tensorjson.Array {
		kind = e.readValue(s, name)
	} else {
		for i := range s.Elements() {
			if next := e.readValue(s, name); i == 0 {
				kind = next
			} else if next != kind {
				s.Failf("Unexpected element type in feature: %s expecting type: %s", name, listKinds[kind])
			}
		}
	}
	e.feature = e.feature[:0]
	switch kind {
	case bytesList:
		e.feature = appendField(e.feature, kind, e.values)
	case floatList, int64List: // Numbers are packed into one field.
		e.list = appendField(e.list[:0], 1, e.values)
		e.feature = appendField(e.feature, kind, e.list)
	}
}

// readValue adds to e.values, and returns the list in which the value belongs.
func (e *exampleEncoder) readValue(s *tensorjson.Scanner, name string) protowire.Number {
	switch kind := s.Peek(); {
	case kind == tensorjson.String || s.IsBinary():
		e.values = protowire.AppendString(protowire.AppendTag(e.values, 1, protowire.BytesType), s.Bytes())
		return bytesList
	case kind == tensorjson.Bool:
		e.values = protowire.AppendVarint(e.values, protowire.EncodeBool(s.Bool()))
		return int64List
	case s.IsInteger():
		e.values = protowire.AppendVarint(e.values, uint64(tensorjson.Int[int64](s)))
		return int64List
	case kind == tensorjson.Number:
		e.values = protowire.AppendFixed32(e.values, math.Float32bits(s.Float32()))
		return floatList
	default:
		s.Skip()
		s.Failf("Feature: %s has element with unexpected JSON type: %s", name, kind)
		return 0
	}
}
