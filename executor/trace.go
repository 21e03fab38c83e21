package executor

import (
	"slices"
	"time"

	"github.com/kfrt/kfrt/tensor"
)

func (l *lane) traceKernel(s *step, inputs, outputs []*tensor.Tensor) error {
	event := l.startEvent(s, inputs)
	err := l.runKernel(s, inputs, outputs)
	l.finishEvent(event, outputs)
	return err
}

func (l *lane) startEvent(s *step, inputs []*tensor.Tensor) TraceEvent {
	return TraceEvent{Node: s.node, Op: s.op, Lane: l.id, Stream: l.stream, After: l.after, Inputs: shapes(inputs), Start: time.Now()}
}

func (l *lane) finishEvent(event TraceEvent, outputs []*tensor.Tensor) {
	event.End = time.Now()
	event.Flops = l.invoker.TakeFlops()
	event.Outputs = shapes(outputs)
	l.tracer(event)
}

func shapes(tensors []*tensor.Tensor) []tensor.Shape {
	all := make([]tensor.Shape, len(tensors))
	for i, t := range tensors {
		if t != nil {
			all[i] = slices.Clone(t.Shape())
		}
	}
	return all
}
