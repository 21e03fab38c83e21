package tfserving

import (
	"cmp"
	"slices"
	"strings"

	"github.com/kfrt/kfrt"
	"github.com/kfrt/kfrt/serving/internal/budget"
	"github.com/kfrt/kfrt/serving/internal/tensorjson"
	"github.com/kfrt/kfrt/status"
)

// restPredict answers the row form, "instances", with "predictions", and the columnar form, "inputs", with "outputs".
func restPredict(c *call, d *document) ([]byte, error) {
	signature, err := c.version.Signature(d.signature)
	if err != nil {
		return nil, status.Errorf(status.InvalidArgument, "Serving signature name: %q not found in signature def", cmp.Or(d.signature, defaultSignature))
	}
	reader := inputReader{declared: signature.Inputs, columns: make([]column, len(signature.Inputs)), lease: d.lease}
	var inputs kfrt.Inputs
	switch {
	case d.instances != nil && d.inputs != nil:
		err = status.Errorf(status.InvalidArgument, "Not formatted correctly expecting only one of 'inputs' or 'instances' keys to exist")
	case d.instances != nil:
		inputs, err = reader.readRows(d.instances)
	case d.inputs != nil:
		inputs, err = reader.readColumns(d.inputs)
	default:
		err = status.Errorf(status.InvalidArgument, "Missing 'inputs' or 'instances' key")
	}
	if err != nil {
		return nil, err
	}
	outputs, err := c.predict(signature, inputs, nil, d.lease)
	if err != nil {
		return nil, err
	}
	writer, err := newOutputWriter(signature.Outputs, outputs, d.lease)
	if err != nil {
		return nil, err
	}
	if d.inputs != nil {
		return writer.writeColumns(), nil
	}
	return writer.writeRows(outputs, d.lease)
}

// inputReader reads a signature's inputs.
type inputReader struct {
	declared []kfrt.TensorInfo
	columns  []column
	lease    *budget.Lease
}

// column is one input, and how many values have been read for it. It has no builder before the first.
type column struct {
	builder *tensorjson.Builder
	values  int
}

// read adds the next value to input i. isWhole says that all that is left of s belongs to that input.
func (r *inputReader) read(s *tensorjson.Scanner, i int, isWhole bool) {
	column := &r.columns[i]
	if column.builder == nil {
		builder, err := tensorjson.NewBuilder(r.declared[i].DType, r.lease)
		if err != nil {
			s.Fail(err)
			return
		}
		column.builder = builder
		if isWhole {
			builder.Expect(s)
		}
	}
	column.builder.Read(s)
	column.values++
}

func isNamed(s *tensorjson.Scanner) bool { return s.Peek() == tensorjson.Object && !s.IsBinary() }

func (r *inputReader) readColumns(s *tensorjson.Scanner) (kfrt.Inputs, error) {
	if !isNamed(s) {
		if len(r.declared) != 1 {
			return nil, status.Errorf(status.InvalidArgument, "inputs is a plain value/list, but expecting an object as multiple "+
				"input tensors required: %s", listNames(r.declared))
		}
		r.read(s, 0, true)
		return r.tensors(s.End())
	}
	for name := range s.Members() {
		i := indexOf(r.declared, name)
		switch {
		case i < 0:
			s.Skip() // as Serving does
		case r.columns[i].values > 0:
			s.Failf("the input %q is there twice", name)
		default:
			value := s.Defer()
			r.read(value, i, true)
			s.Fail(status.Annotate(value.End(), "input %q", name))
		}
	}
	for i, info := range r.declared {
		if r.columns[i].values == 0 && !info.IsOptional {
			s.Failf("Missing named input: %s in 'inputs' object.", info.Name)
		}
	}
	return r.tensors(s.End())
}

func (r *inputReader) readRows(s *tensorjson.Scanner) (kfrt.Inputs, error) {
	if s.Peek() != tensorjson.Array {
		return nil, status.Errorf(status.InvalidArgument, "Expecting 'instances' to be a list/array")
	}
	rows := 0
	for row := range s.Elements() {
		rows++
		switch {
		case isNamed(s):
			r.readNamedRow(s, rows)
		case len(r.declared) == 1:
			r.read(s, 0, true)
		default:
			return nil, status.Errorf(status.InvalidArgument, "instances is a plain list, but expecting list of objects as multiple "+
				"input tensors required: %s", listNames(r.declared))
		}
		if s.Err() != nil {
			return nil, status.Annotate(s.Err(), "Failed to process element: %d of 'instances' list. Error", row)
		}
	}
	if rows == 0 {
		s.Failf("No values in 'instances' array")
	}
	return r.tensors(s.End(), rows)
}

// readNamedRow reads the object that brings each input to that many rows. An optional input is in every row or in none.
func (r *inputReader) readNamedRow(s *tensorjson.Scanner, rows int) {
	for name := range s.Members() {
		i := indexOf(r.declared, name)
		if i < 0 {
			s.Failf("JSON object: does not have named input: %s", name)
			return
		}
		r.read(s, i, len(r.declared) == 1)
	}
	for i, column := range r.columns {
		if column.values != rows && (column.values > 0 || !r.declared[i].IsOptional) {
			s.Failf("JSON object keys must be equal to: %s", listNames(r.declared))
		}
	}
}

// tensors returns what has been read, with the given sizes in front of the values' own, unless there is an error.
func (r *inputReader) tensors(err error, leading ...int) (kfrt.Inputs, error) {
	inputs := make(kfrt.Inputs, len(r.columns))
	for i, column := range r.columns {
		if err == nil && column.builder != nil {
			inputs[r.declared[i].Name], err = column.builder.Tensor(slices.Concat(leading, column.builder.Shape()))
		}
	}
	return inputs, err
}

// outputWriter writes a signature's outputs. If there is only one, it goes without its name.
type outputWriter struct {
	declared []kfrt.TensorInfo
	writers  []tensorjson.Writer
}

func newOutputWriter(declared []kfrt.TensorInfo, outputs kfrt.Outputs, lease *budget.Lease) (w outputWriter, err error) {
	w = outputWriter{declared: declared, writers: make([]tensorjson.Writer, len(declared))}
	for i, info := range declared {
		w.writers[i], err = tensorjson.NewWriter(outputs[info.Name], strings.HasSuffix(info.Name, "_bytes"), lease)
		if err != nil {
			return w, status.Annotate(err, "output %q", info.Name)
		}
	}
	return w, nil
}

// replyCapacity holds a small reply without growing.
const replyCapacity = 256

func (w outputWriter) writeColumns() []byte {
	out := append(make([]byte, 0, replyCapacity), `{"outputs":`...)
	out = w.appendEach(out, tensorjson.Writer.AppendNested)
	return append(out, "}\n"...)
}

func (w outputWriter) writeRows(outputs kfrt.Outputs, lease *budget.Lease) ([]byte, error) {
	rows := 0
	keyBytes := 0
	for i, info := range w.declared {
		output := outputs[info.Name]
		if output.Rank() == 0 {
			return nil, status.Errorf(status.InvalidArgument, "Tensor name: %s has no shape information: send 'inputs' in place of 'instances'", info.Name)
		}
		if i > 0 && output.Dim(0) != rows {
			return nil, status.Errorf(status.InvalidArgument,
				"Tensor name: %s has inconsistent batch size: %d expecting: %d: send 'inputs' in place of 'instances'", info.Name, output.Dim(0), rows)
		}
		rows = output.Dim(0)
		keyBytes += len(info.Name) + len(`"":,`)
	}
	if err := lease.Reserve(rows, keyBytes); err != nil {
		return nil, err
	}
	out := append(make([]byte, 0, replyCapacity), `{"predictions":[`...)
	for row := range rows {
		out = w.appendEach(tensorjson.Separate(out), func(w tensorjson.Writer, out []byte) []byte { return w.AppendRow(out, row) })
	}
	return append(out, "]}\n"...), nil
}

func (w outputWriter) appendEach(out []byte, appendOne func(tensorjson.Writer, []byte) []byte) []byte {
	if len(w.writers) == 1 {
		return appendOne(w.writers[0], out)
	}
	out = append(out, '{')
	for i, writer := range w.writers {
		out = appendOne(writer, tensorjson.AppendKey(out, w.declared[i].Name))
	}
	return append(out, '}')
}
