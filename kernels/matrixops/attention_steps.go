package matrixops

import (
	"github.com/kfrt/kfrt/internal/fused"
	"github.com/kfrt/kfrt/internal/simd"
	"github.com/kfrt/kfrt/tensor"
)

// applySteps applies the masks and the other steps between the product and the softmax.
func (j *attentionJob) applySteps(scores *scoreBlock) {
	vector := j.kernels.Vector
	operands := j.operands
	for _, step := range j.steps {
		switch step {
		case fused.TanhStep:
			vector.Activate(simd.Tanh, 0, scores.values, scores.rows, scores.cols, scores.stride)
		case fused.KeepStep, fused.FillStep:
			replaceScores(scores, &operands[0], step == fused.FillStep, &operands[1])
			operands = operands[2:]
		default:
			combineScores(scores, arithmeticOf(vector, step), &operands[0])
			operands = operands[1:]
		}
	}
}

func arithmeticOf(vector *simd.Table, step fused.ScoreStep) *simd.Binary {
	switch step {
	case fused.SubStep:
		return &vector.Sub
	case fused.MulStep:
		return &vector.Mul
	case fused.DivStep:
		return &vector.Div
	case fused.MaxStep:
		return &vector.Max
	}
	return &vector.Add
}

func combineScores(scores *scoreBlock, operator *simd.Binary, operand *heads) {
	values := tensor.Flat[float32](operand.tensor)[operand.offset(scores.batch, scores.head, scores.first):]
	if scores.cols == scores.stride && operand.cols == scores.cols {
		whole := scores.values[:scores.rows*scores.cols]
		if operand.rows == 1 {
			operator.MatrixRow(whole, whole, values[:scores.cols])
		} else {
			operator.Vectors(whole, whole, values)
		}
		return
	}
	for i := range scores.rows {
		row := scores.row(i)
		if operand.cols == 1 {
			operator.VectorScalar(row, row, values[i*operand.rowStride])
		} else {
			operator.Vectors(row, row, values[i*operand.rowStride:])
		}
	}
}

// replaceScores puts the filler's value wherever the condition equals when.
func replaceScores(scores *scoreBlock, condition *heads, when bool, filler *heads) {
	conditions := tensor.Flat[bool](condition.tensor)[condition.offset(scores.batch, scores.head, scores.first):]
	fillers := tensor.Flat[float32](filler.tensor)[filler.offset(scores.batch, scores.head, scores.first):]
	conditionStep, fillerStep := min(condition.cols-1, 1), min(filler.cols-1, 1)
	for i := range scores.rows {
		rowConditions := conditions[i*condition.rowStride:]
		rowFillers := fillers[i*filler.rowStride:]
		row := scores.row(i)
		for col := range row {
			if rowConditions[col*conditionStep] == when {
				row[col] = rowFillers[col*fillerStep]
			}
		}
	}
}
