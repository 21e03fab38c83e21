package openinference

import (
	"net/http"
	"slices"
	"strconv"
	"unicode/utf8"

	"github.com/kfrt/kfrt"
	"github.com/kfrt/kfrt/serving/internal/budget"
	"github.com/kfrt/kfrt/serving/internal/tensorjson"
	"github.com/kfrt/kfrt/serving/internal/tensorwire"
	"github.com/kfrt/kfrt/serving/internal/transport"
	"github.com/kfrt/kfrt/status"
	"github.com/kfrt/kfrt/tensor"
)

// lengthHeader gives the length of a body's JSON, when raw tensors follow it.
const lengthHeader = "Inference-Header-Content-Length"

// restRequest is a request as it is being read from a body.
type restRequest struct {
	request
	id string
	// raw is what the inputs so far have left of the bytes after the JSON.
	raw []byte
	// wantsRaw is the default for the outputs, and rawOutputs what those that were listed ask for.
	wantsRaw   bool
	rawOutputs map[string]bool
	lease      *budget.Lease
}

func (a *API) restInfer(x *transport.Exchange, name, version string) error {
	body, err := x.ReadBody()
	if err != nil {
		return err
	}
	length := len(body)
	if header := x.Request.Header.Get(lengthHeader); header != "" {
		length, err = strconv.Atoi(header)
		if err != nil || length < 0 || length > len(body) {
			return status.Errorf(status.InvalidArgument, "%s is %q, but the body has %d bytes", lengthHeader, header, len(body))
		}
	}
	r := &restRequest{request: request{model: name, version: version, inputs: kfrt.Inputs{}}, raw: body[length:], lease: x.Lease}
	if err := r.read(tensorjson.NewScanner(body[:length])); err != nil {
		return err
	}
	ctx, cancel := x.CallContext()
	defer cancel()
	answer, err := a.infer(ctx, &r.request)
	if err != nil {
		return err
	}
	parts, err := r.encode(answer)
	if err != nil {
		return err
	}
	if len(parts) > 1 {
		x.Header()["Content-Type"] = []string{"application/octet-stream"}
		x.Header()[lengthHeader] = []string{strconv.Itoa(len(parts[0]))}
	}
	x.Reply(http.StatusOK, parts...)
	return nil
}

func (r *restRequest) read(s *tensorjson.Scanner) error {
	readList := func(readOne func(*tensorjson.Scanner)) {
		for range s.Elements() {
			if max(len(r.inputs), len(r.outputs)) > maxTensors {
				s.Fail(errTooManyTensors())
			}
			readOne(s)
		}
	}
	for key := range s.Members() {
		switch key {
		case "id":
			r.id = s.Text()
		case "parameters":
			r.readParameters(s)
		case "inputs":
			readList(r.readInput)
		case "outputs":
			readList(r.readOutput)
		default:
			s.Skip()
		}
	}
	if len(r.raw) > 0 {
		s.Failf("%d of the bytes after the JSON belong to no input", len(r.raw))
	}
	return s.End()
}

func (r *restRequest) readParameters(s *tensorjson.Scanner) {
	for key := range s.Members() {
		switch key {
		case "binary_data_output":
			r.wantsRaw = s.Bool()
		case signatureParameter:
			r.signature = s.Text()
		default:
			s.Skip()
		}
	}
}

// readTensorParameters reads the value of one parameter with read, and passes over the others.
func readTensorParameters(s *tensorjson.Scanner, wanted string, read func()) {
	for key := range s.Members() {
		if key == wanted {
			read()
		} else {
			s.Fail(refuseExtension(key))
			s.Skip()
		}
	}
}

// restInput is one member of "inputs". It has either data or a rawSize that is not negative.
type restInput struct {
	name, datatype string
	dims           []int64
	data           *tensorjson.Scanner
	rawSize        int64
}

func (r *restRequest) readInput(s *tensorjson.Scanner) {
	input := restInput{rawSize: -1}
	for key := range s.Members() {
		switch key {
		case "name":
			input.name = s.Text()
		case "datatype":
			input.datatype = s.Text()
		case "shape":
			input.dims = readDims(s)
		case "data":
			input.data = s.Defer()
		case "parameters":
			readTensorParameters(s, "binary_data_size", func() { input.rawSize = tensorjson.Int[int64](s) })
		default:
			s.Skip()
		}
	}
	if s.Err() != nil {
		return
	}
	t, err := r.decode(input)
	if err == nil {
		err = r.addInput(input.name, t)
	}
	if err != nil {
		s.Fail(status.Annotate(err, "input %q", input.name))
	}
}

// readDims is never nil. It keeps enough of an endless list to have it refused.
func readDims(s *tensorjson.Scanner) []int64 {
	dims := make([]int64, 0, 4)
	for i := range s.Elements() {
		if size := tensorjson.Int[int64](s); i <= tensor.MaxRank {
			dims = append(dims, size)
		}
	}
	return dims
}

func (r *restRequest) decode(input restInput) (*tensor.Tensor, error) {
	if input.dims == nil {
		return nil, status.Errorf(status.InvalidArgument, `it has no "shape"`)
	}
	dtype, shape, err := parseType(input.datatype, input.dims)
	switch {
	case err != nil:
		return nil, err
	case (input.data != nil) == (input.rawSize >= 0):
		return nil, status.Errorf(status.InvalidArgument, `it needs either "data" or the parameter "binary_data_size"`)
	case input.rawSize > int64(len(r.raw)):
		return nil, status.Errorf(status.InvalidArgument, "it has %d bytes, but only %d are left after the JSON, whose length %s gives",
			input.rawSize, len(r.raw), lengthHeader)
	case input.data == nil:
		raw := r.raw[:input.rawSize]
		r.raw = r.raw[input.rawSize:]
		return tensorwire.FromRaw(dtype, shape, raw, r.lease)
	}
	builder, err := tensorjson.NewBuilder(dtype, r.lease)
	if err != nil {
		return nil, err
	}
	builder.Expect(input.data)
	builder.Read(input.data)
	if err := input.data.End(); err != nil {
		return nil, err
	}
	return builder.Tensor(shape)
}

func (r *restRequest) readOutput(s *tensorjson.Scanner) {
	var name string
	var wantsRaw *bool
	for key := range s.Members() {
		switch key {
		case "name":
			name = s.Text()
		case "parameters":
			readTensorParameters(s, "binary_data", func() { wantsRaw = new(s.Bool()) })
		default:
			s.Skip()
		}
	}
	r.outputs = append(r.outputs, name)
	if wantsRaw != nil {
		if r.rawOutputs == nil {
			r.rawOutputs = map[string]bool{}
		}
		r.rawOutputs[name] = *wantsRaw
	}
}

// encode returns the reply's JSON, and then each raw output.
func (r *restRequest) encode(answer *response) (parts [][]byte, err error) {
	out := append(make([]byte, 0, 256), '{')
	out = appendMember(out, "model_name", r.model)
	out = appendMember(out, "model_version", answer.version)
	if r.id != "" {
		out = appendMember(out, "id", r.id)
	}
	out = append(out, `,"outputs":[`...)
	parts = make([][]byte, 1, 2)
	for _, output := range answer.outputs {
		out = appendDescription(append(tensorjson.Separate(out), '{'), output)
		isRaw, isChosen := r.rawOutputs[output.name]
		if isRaw || r.wantsRaw && !isChosen {
			var raw []byte
			raw, err = tensorwire.ToRaw(output.Tensor, r.lease)
			parts = append(parts, raw)
			out = append(out, `,"parameters":{"binary_data_size":`...)
			out = append(strconv.AppendInt(out, int64(len(raw)), 10), '}')
		} else {
			out, err = r.appendData(out, output.Tensor)
		}
		if err != nil {
			return nil, status.Annotate(err, "output %q", output.name)
		}
		out = append(out, '}')
		output.Release()
	}
	parts[0] = append(out, "]}"...)
	return parts, nil
}

func appendMember(out []byte, key, text string) []byte {
	return tensorjson.AppendString(tensorjson.AppendKey(out, key), text)
}

func appendDescription(out []byte, o output) []byte {
	out = appendMember(out, "name", o.name)
	out = appendMember(out, "datatype", o.datatype)
	out = append(out, `,"shape":[`...)
	for _, size := range o.Shape() {
		out = strconv.AppendInt(tensorjson.Separate(out), int64(size), 10)
	}
	return append(out, ']')
}

func (r *restRequest) appendData(out []byte, t *tensor.Tensor) ([]byte, error) {
	if t.DType() == tensor.String && slices.ContainsFunc(tensor.Flat[string](t), func(text string) bool { return !utf8.ValidString(text) }) {
		return nil, status.Errorf(status.InvalidArgument, `it holds bytes that are not UTF-8; ask for it with the parameter "binary_data"`)
	}
	writer, err := tensorjson.NewWriter(t, false, r.lease)
	if err != nil {
		return nil, err
	}
	return writer.AppendFlat(append(out, `,"data":`...)), nil
}
