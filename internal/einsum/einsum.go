// Package einsum reads the equations of Einsum, for its kernel, its shape function and the passes.
package einsum

import (
	"slices"
	"strings"

	"github.com/kfrt/kfrt/opmeta"
	"github.com/kfrt/kfrt/status"
)

const (
	// MaxLabels bounds an equation's letters and the dimensions of its ellipsis together.
	MaxLabels = 64
	// ellipsis stands for "..." among a term's labels.
	ellipsis = -1
)

// Term is the labels of one input, or of the output.
type Term []int

// Equation is a parsed equation. Letters are labels from 0 up, and the dimensions of the ellipsis follow
// them, innermost first.
type Equation struct {
	Text    string
	Inputs  []Term
	Output  Term
	Letters int
}

// Parse reads the equation of a node with that many inputs.
func Parse(text string, operands int) (*Equation, error) {
	left, right, hasArrow := strings.Cut(strings.ReplaceAll(text, " ", ""), "->")
	texts := append(strings.Split(left, ","), right)
	if !hasArrow || strings.Contains(right, "->") || len(texts)-1 != operands || operands > 2 {
		return nil, status.Errorf(status.InvalidArgument,
			"equation %q must have a term for each of 1 or 2 inputs (there are %d), then \"->\" and the output", text, operands)
	}
	var letters []rune
	terms := make([]Term, len(texts))
	for i, termText := range texts {
		for _, letter := range strings.Replace(termText, "...", "\x00", 1) {
			label := slices.Index(letters, letter)
			switch {
			case letter == 0 && !terms[i].HasEllipsis():
				label = ellipsis
			case letter == 0 || letter == '.' || letter == ',' || label < 0 && (i == operands || len(letters) == MaxLabels):
				return nil, status.Errorf(status.InvalidArgument, "equation %q has a stray or unknown label %q", text, letter)
			case label < 0:
				label = len(letters)
				letters = append(letters, letter)
			}
			terms[i] = append(terms[i], label)
		}
	}
	return &Equation{Text: text, Inputs: terms[:operands], Output: terms[operands], Letters: len(letters)}, nil
}

// HasEllipsis reports whether the term takes any number of dimensions.
func (t Term) HasEllipsis() bool { return slices.Contains(t, ellipsis) }

// EllipsisDims returns how many dimensions the ellipsis of an input stands for. It reports false if the
// input cannot have that rank.
func (e *Equation) EllipsisDims(input, rank int) (int, bool) {
	term := e.Inputs[input]
	if !term.HasEllipsis() {
		return 0, rank == len(term)
	}
	dims := rank - len(term) + 1
	return dims, dims >= 0 && e.Letters+dims <= MaxLabels
}

// Expand appends a term's labels, with its ellipsis spelled out as that many dimensions.
func (e *Equation) Expand(labels []int, term Term, dims int) []int {
	for _, label := range term {
		if label != ellipsis {
			labels = append(labels, label)
			continue
		}
		for i := dims - 1; i >= 0; i-- {
			labels = append(labels, e.Letters+i)
		}
	}
	return labels
}

// Labels is an equation without an ellipsis, with one ASCII character for each dimension.
type Labels struct {
	Inputs []string
	Output string
	// Broadcasting lists the labels that came from an ellipsis, whose sizes may be 1 in some inputs.
	Broadcasting string
}

// LabelsOf spells out a node's equation, if it is well formed and the inputs' ranks allow.
func LabelsOf(attrs opmeta.Attrs, inputs ...opmeta.Fact) (Labels, bool) {
	e, err := Parse(string(attrs["equation"].GetS()), len(inputs))
	if err != nil {
		return Labels{}, false
	}
	var labels Labels
	widest := 0
	for i, input := range inputs {
		dims, fits := e.EllipsisDims(i, input.Rank())
		if !fits && (input.Ranked || e.Inputs[i].HasEllipsis()) {
			return Labels{}, false
		}
		labels.Inputs = append(labels.Inputs, e.spell(e.Inputs[i], dims))
		widest = max(widest, dims)
	}
	labels.Output = e.spell(e.Output, widest)
	labels.Broadcasting = e.spell(Term{ellipsis}, widest)
	return labels, widest == 0 || e.Output.HasEllipsis()
}

func (e *Equation) spell(term Term, ellipsisDims int) string {
	var text []byte
	for _, label := range e.Expand(nil, term, ellipsisDims) {
		text = append(text, byte('0'+label))
	}
	return string(text)
}
