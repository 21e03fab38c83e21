package tensorwire

import (
	"google.golang.org/protobuf/proto"

	"github.com/kfrt/kfrt/serving/internal/budget"
	"github.com/kfrt/kfrt/serving/internal/tfservingpb"
	"github.com/kfrt/kfrt/status"
	"github.com/kfrt/kfrt/tensor"
)

// ExamplesInput is the input through which a signature for classification or regression takes its examples.
const ExamplesInput = "inputs"

// FromExamples returns a vector of serialised tf.Examples. The context goes in front of each: parsing merges the
// two, and the example's own features win.
func FromExamples(input *tfservingpb.Input, lease *budget.Lease) (*tensor.Tensor, error) {
	examples := input.GetExampleList().GetExamples()
	if withContext := input.GetExampleListWithContext(); withContext != nil {
		examples = withContext.GetExamples()
	}
	if len(examples) == 0 {
		return nil, status.Errorf(status.InvalidArgument, "Input is empty.")
	}
	context, err := proto.Marshal(input.GetExampleListWithContext().GetContext())
	if err != nil {
		return nil, status.Errorf(status.InvalidArgument, "the context: %w", err)
	}
	if err := lease.Reserve(len(examples), tensor.String.Size()+len(context)); err != nil {
		return nil, err
	}
	records := make([]string, len(examples))
	for i, example := range examples {
		record, err := proto.Marshal(example)
		if err != nil {
			return nil, status.Errorf(status.InvalidArgument, "example %d: %w", i, err)
		}
		records[i] = string(context) + string(record)
	}
	return tensor.Vector(records...), nil
}
