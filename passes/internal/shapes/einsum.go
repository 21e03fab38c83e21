package shapes

import (
	"strings"
	"unicode"

	"github.com/kfrt/kfrt/graph"
)

// Equation is that of an Einsum, with one byte for each dimension.
type Equation struct {
	Inputs []string
	Output string
}

// ellipsisLabels name the dimensions that an ellipsis stands for. An equation's own are letters.
const ellipsisLabels = "0123456789"

// Equation returns the equation of an Einsum node with each ellipsis spelled out, if its inputs' ranks allow.
func (t *Table) Equation(n *graph.Node) (Equation, bool) {
	text := strings.ReplaceAll(string(n.Attr("equation").GetS()), " ", "")
	left, output, ok := strings.Cut(text, "->")
	inputs := strings.Split(left, ",")
	if !ok || len(inputs) != n.NumInputs() || strings.ContainsAny(text, ellipsisLabels) ||
		strings.ContainsFunc(text, func(r rune) bool { return r > unicode.MaxASCII }) {
		return Equation{}, false
	}
	widest := 0
	for i, labels := range inputs {
		rank := t.Of(n.Input(i)).Rank()
		if width := rank - len(labels) + len("..."); strings.Contains(labels, "...") && width >= 0 && width <= len(ellipsisLabels) {
			inputs[i], widest = strings.Replace(labels, "...", ellipsisLabels[len(ellipsisLabels)-width:], 1), max(widest, width)
		}
		if rank >= 0 && len(inputs[i]) != rank || strings.Contains(inputs[i], ".") {
			return Equation{}, false
		}
	}
	if widest > 0 && !strings.Contains(output, "...") {
		return Equation{}, false
	}
	output = strings.Replace(output, "...", ellipsisLabels[len(ellipsisLabels)-widest:], 1)
	return Equation{inputs, output}, !strings.Contains(output, ".")
}

func einsum(s site) Fact {
	equation, ok := s.Equation(s.node)
	if !ok {
		return Fact{}
	}
	dims := make([]Dim, len(equation.Output))
	for i := range dims {
		label := equation.Output[i]
		dims[i] = Unknown
		for input, labels := range equation.Inputs {
			axis := strings.IndexByte(labels, label)
			switch {
			case axis < 0:
			case dims[i] != Unknown && strings.IndexByte(ellipsisLabels, label) >= 0:
				dims[i] = s.broadcast(dims[i], s.in(input).Dim(axis))
			default:
				dims[i] = either(dims[i], s.in(input).Dim(axis))
			}
		}
	}
	return shaped(dims...)
}
