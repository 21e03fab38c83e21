package executor

import (
	"reflect"

	"github.com/kfrt/kfrt/status"
	"github.com/kfrt/kfrt/tensor"
)

// call runs a function.
type call struct{ callee *routine }

func (c *call) perform(l *lane, s *step, registers []*tensor.Tensor) error {
	return l.call(c.callee, s.inputs, registers, registers[s.first:s.end])
}

// conditional is If.
type conditional struct {
	predicateType   tensor.DType
	onTrue, onFalse *routine
}

func (c *conditional) perform(l *lane, s *step, registers []*tensor.Tensor) error {
	isTrue, err := l.truth(s.inputs[0].take(registers), c.predicateType)
	if err != nil {
		return err
	}
	branch := c.onFalse
	if isTrue {
		branch = c.onTrue
	}
	return l.call(branch, s.inputs[1:], registers, registers[s.first:s.end])
}

// selection is Case.
type selection struct{ branches []*routine }

func (c *selection) perform(l *lane, s *step, registers []*tensor.Tensor) error {
	index, err := l.choice(s.inputs[0].take(registers), tensor.Int32, len(c.branches))
	if err != nil {
		return err
	}
	return l.call(c.branches[index], s.inputs[1:], registers, registers[s.first:s.end])
}

func (l *lane) call(callee *routine, arguments []operand, registers, results []*tensor.Tensor) error {
	if err := l.descend(); err != nil {
		return err
	}
	window := l.push(callee.registers)
	for i := range arguments {
		window[i] = arguments[i].take(registers)
	}
	err := l.invoke(callee, window, results)
	if err != nil {
		l.releaseAll(window)
		l.unwound = append(l.unwound, callee.name)
	}
	l.pop(window)
	l.depth--
	return err
}

func (l *lane) descend() error {
	if l.depth >= l.maxDepth {
		return status.Errorf(status.ResourceExhausted, "calls are nested deeper than the limit of %d", l.maxDepth)
	}
	l.depth++
	return nil
}

// loop is While.
type loop struct{ condition, body *routine }

func (w *loop) perform(l *lane, s *step, registers []*tensor.Tensor) error {
	variables := registers[s.first:s.end]
	for i := range s.inputs {
		variables[i] = s.inputs[i].take(registers)
	}
	return w.run(l, variables)
}

// run replaces the references in variables with those to their final values.
func (w *loop) run(l *lane, variables []*tensor.Tensor) error {
	if err := l.descend(); err != nil {
		return err
	}
	body := l.push(w.body.registers)
	condition := l.push(w.condition.registers)
	copy(body, variables)
	clear(variables)
	failed, err := w.repeat(l, body, condition, variables)
	clear(condition[:len(variables)])
	if err != nil {
		l.releaseAll(condition)
		l.releaseAll(body)
		l.unwound = append(l.unwound, failed.name)
	} else {
		copy(variables, body)
		clear(body[:len(variables)])
	}
	l.pop(condition)
	l.pop(body)
	l.depth--
	return err
}

// repeat keeps the loop's variables in the body's arguments. Their new values wait in next until all of
// them are known, because one may be the old value of another.
func (w *loop) repeat(l *lane, body, condition, next []*tensor.Tensor) (failed *routine, err error) {
	var verdict [1]*tensor.Tensor
	for {
		for _, i := range w.condition.read {
			condition[i] = body[i]
		}
		if err := l.invoke(w.condition, condition, verdict[:]); err != nil {
			return w.condition, err
		}
		if goOn, err := l.truth(verdict[0], w.condition.resultTypes[0]); !goOn {
			return w.condition, err
		}
		if err := l.checkContext(); err != nil {
			return w.body, err
		}
		if err := l.invoke(w.body, body, next); err != nil {
			return w.body, err
		}
		for i := range w.body.results {
			index := w.body.results[i].index
			body[index], next[index] = next[index], nil
		}
	}
}

// truth consumes the predicate of an If or a While. A scalar is true unless it is zero or the empty
// string, and any other tensor unless it is empty.
func (l *lane) truth(predicate *tensor.Tensor, dtype tensor.DType) (bool, error) {
	predicate, err := l.dense(predicate, dtype)
	if err != nil {
		return false, err
	}
	var isTrue bool
	switch {
	case predicate.Rank() > 0:
		isTrue = predicate.Len() > 0
	case dtype == tensor.Bool:
		isTrue = tensor.Flat[bool](predicate)[0]
	case dtype.IsPlain() || dtype == tensor.String:
		isTrue = !reflect.ValueOf(predicate.At(0)).IsZero()
	default:
		err = status.Errorf(status.InvalidArgument, "a %s tensor cannot be a predicate", dtype)
	}
	l.pool.Release(predicate)
	return isTrue, err
}

// choice consumes a bool or int32 scalar, and returns which of n ways it selects. An index that is out of
// range selects the last.
func (l *lane) choice(selector *tensor.Tensor, dtype tensor.DType, n int) (int, error) {
	selector, err := l.dense(selector, dtype)
	if err != nil {
		return 0, err
	}
	defer l.pool.Release(selector)
	switch {
	case selector.Rank() != 0:
		return 0, status.Errorf(status.InvalidArgument, "the tensor that selects a branch must be a scalar, but has shape %s", selector.Shape())
	case dtype != tensor.Bool:
		return int(min(uint32(tensor.Flat[int32](selector)[0]), uint32(n-1))), nil
	case tensor.Flat[bool](selector)[0]:
		return 1, nil
	}
	return 0, nil
}
