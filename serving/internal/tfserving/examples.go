package tfserving

import (
	"cmp"
	"strings"

	"github.com/kfrt/kfrt"
	"github.com/kfrt/kfrt/serving/internal/budget"
	"github.com/kfrt/kfrt/serving/internal/tensorwire"
	"github.com/kfrt/kfrt/serving/internal/tfservingpb"
	"github.com/kfrt/kfrt/status"
	"github.com/kfrt/kfrt/tensor"
)

// The names that TensorFlow gives the methods of signatures, and their outputs.
const (
	classifyMethod = "tensorflow/serving/classify"
	regressMethod  = "tensorflow/serving/regress"
	classesOutput  = "classes"
	scoresOutput   = "scores"
	valuesOutput   = "outputs"
)

// resultBytes is roughly the memory of one class or regression in a reply, and of its encoding.
const resultBytes = 128

// runOnExamples calls a signature whose one input takes serialised examples, for those of the outputs that it has.
func (a *API) runOnExamples(c *call, name, method string, examples *tensor.Tensor, outputs ...string) (kfrt.Outputs, error) {
	signature, err := c.version.Signature(name)
	if err != nil {
		return nil, status.Errorf(status.InvalidArgument, "No signature was found with the name: %s", cmp.Or(name, defaultSignature))
	}
	if declared := c.version.SignatureDefs()[signature.Name].GetMethodName(); a.options.CheckMethodNames && declared != method {
		return nil, status.Errorf(status.InvalidArgument, "Expected signature method_name to be %s. Was: %s", method, declared)
	}
	if len(signature.Inputs) != 1 {
		return nil, status.Errorf(status.InvalidArgument, "Expected one input Tensor.")
	}
	var present []string
	for _, output := range outputs {
		if indexOf(signature.Outputs, output) >= 0 {
			present = append(present, output)
		}
	}
	if signature.Inputs[0].Name != tensorwire.ExamplesInput || len(present) == 0 {
		return nil, status.Errorf(status.FailedPrecondition, "%s needs the input %q and an output among %q, but signature %q has %v and %v",
			method, tensorwire.ExamplesInput, outputs, signature.Name, signature.Inputs, signature.Outputs)
	}
	c.examples = examples.Len()
	return c.run(name, kfrt.Inputs{tensorwire.ExamplesInput: examples}, present...)
}

func (a *API) classify(c *call, signature string, examples *tensor.Tensor, lease *budget.Lease) (*tfservingpb.ClassificationResult, error) {
	outputs, err := a.runOnExamples(c, signature, classifyMethod, examples, classesOutput, scoresOutput)
	if err != nil {
		return nil, err
	}
	labels := outputs[classesOutput]
	scores := outputs[scoresOutput]
	shape := cmp.Or(labels, scores).Shape()
	isRight := func(t *tensor.Tensor, dtype tensor.DType) bool {
		return t == nil || t.DType() == dtype && t.Shape().Equal(shape)
	}
	if len(shape) != 2 || shape[0] != examples.Len() || !isRight(labels, tensor.String) || !isRight(scores, tensor.Float32) {
		return nil, status.Errorf(status.InvalidArgument,
			"Expected Tensor shape: [batch_size num_classes] for %d examples, with classes of string and scores of float32, but got %v",
			examples.Len(), outputs)
	}
	if err := lease.Reserve(shape.Len()+shape[0], resultBytes); err != nil {
		return nil, err
	}
	if labels != nil {
		if err := tensorwire.ReserveReply(labels, lease); err != nil {
			return nil, err
		}
	}
	result := &tfservingpb.ClassificationResult{Classifications: make([]*tfservingpb.Classifications, shape[0])}
	for row := range result.Classifications {
		classes := make([]*tfservingpb.Class, shape[1])
		for i := range classes {
			classes[i] = new(tfservingpb.Class)
			if labels != nil {
				classes[i].Label = strings.ToValidUTF8(tensor.Flat[string](labels)[row*shape[1]+i], "\uFFFD")
			}
			if scores != nil {
				classes[i].Score = tensor.Flat[float32](scores)[row*shape[1]+i]
			}
		}
		result.Classifications[row] = &tfservingpb.Classifications{Classes: classes}
	}
	return result, nil
}

func (a *API) regress(c *call, signature string, examples *tensor.Tensor, lease *budget.Lease) (*tfservingpb.RegressionResult, error) {
	outputs, err := a.runOnExamples(c, signature, regressMethod, examples, valuesOutput)
	if err != nil {
		return nil, err
	}
	values := outputs[valuesOutput]
	rows := examples.Len()
	if values.DType() != tensor.Float32 || !values.Shape().Equal(tensor.Shape{rows}) && !values.Shape().Equal(tensor.Shape{rows, 1}) {
		return nil, status.Errorf(status.InvalidArgument,
			"Expected output Tensor shape to be either [batch_size] or [batch_size, 1], of float32 and for %d examples, but got %v%v",
			rows, values.DType(), values.Shape())
	}
	if err := lease.Reserve(rows, resultBytes); err != nil {
		return nil, err
	}
	result := &tfservingpb.RegressionResult{Regressions: make([]*tfservingpb.Regression, rows)}
	for i, value := range tensor.Flat[float32](values) {
		result.Regressions[i] = &tfservingpb.Regression{Value: value}
	}
	return result, nil
}
