package main

import (
	"bufio"
	"cmp"
	"encoding/json"
	"fmt"
	"io"
	"slices"
	"strings"

	"github.com/kfrt/kfrt/interop"
	"github.com/kfrt/kfrt/status"
	"github.com/kfrt/kfrt/tensor"
)

const (
	// A tensor with more elements than maxPrinted shows only edgeItems at each end of each axis.
	maxPrinted = 1000
	edgeItems  = 3
)

func printResults(w io.Writer, results []result, top int) error {
	out := bufio.NewWriter(w)
	for _, r := range results {
		fmt.Fprintf(out, "%s: %v%v\n", escapeControls(r.name), r.value.DType(), r.value.Shape())
		if rows := topScores(r.value, top); rows != nil {
			printScores(out, rows)
			continue
		}
		fmt.Fprint(out, "  ")
		printValues(out, r.value, 0, 0)
		fmt.Fprintln(out)
	}
	return out.Flush()
}

// printValues prints the part of t that lies at a flat index of the axes before this one.
func printValues(w io.Writer, t *tensor.Tensor, axis, index int) {
	switch {
	case t.Len() == 0:
		fmt.Fprint(w, "[]")
		return
	case axis == t.Rank() && t.DType() == tensor.String:
		fmt.Fprintf(w, "%q", t.At(index))
		return
	case axis == t.Rank() && !t.DType().IsPlain():
		fmt.Fprintf(w, "<%v>", t.DType())
		return
	case axis == t.Rank():
		fmt.Fprint(w, t.At(index))
		return
	}
	separator := ", "
	if axis < t.Rank()-1 {
		separator = ",\n" + strings.Repeat(" ", axis+3)
	}
	fmt.Fprint(w, "[")
	for i, size := 0, t.Dim(axis); i < size; i++ {
		if i > 0 {
			fmt.Fprint(w, separator)
		}
		if t.Len() > maxPrinted && i == edgeItems && size > 2*edgeItems {
			fmt.Fprint(w, "...", separator)
			i = size - edgeItems
		}
		printValues(w, t, axis+1, index*size+i)
	}
	fmt.Fprint(w, "]")
}

// score is one element of a row.
type score struct {
	Index int             `json:"index"`
	Value json.RawMessage `json:"value"`
}

// topScores ranks each row of the last axis. It returns nil if k is 0, or if t does not hold rows of scores.
func topScores(t *tensor.Tensor, k int) [][]score {
	isScores := t.DType().IsFloat() && t.Rank() > 0 || t.DType().IsInteger() && t.Rank() > 1
	if k == 0 || !isScores || t.Len() == 0 {
		return nil
	}
	wide, err := interop.Convert(t, tensor.Float64)
	if err != nil {
		return nil
	}
	var rows [][]score
	order := make([]int, t.Dim(-1))
	for row := range slices.Chunk(tensor.Flat[float64](wide), len(order)) {
		for i := range order {
			order[i] = i
		}
		slices.SortStableFunc(order, func(a, b int) int { return cmp.Compare(row[b], row[a]) })
		best := make([]score, min(k, len(order)))
		for i := range best {
			value, err := json.Marshal(t.At(len(rows)*len(order) + order[i]))
			if err != nil { // It is not finite.
				value, _ = interop.ToJSON(tensor.Scalar(row[order[i]]))
			}
			best[i] = score{order[i], value}
		}
		rows = append(rows, best)
	}
	return rows
}

func printScores(w io.Writer, rows [][]score) {
	for i, row := range rows {
		if len(rows) > 1 {
			fmt.Fprintf(w, "  row %d\n", i)
		}
		for _, s := range row {
			fmt.Fprintf(w, "  %5d  %s\n", s.Index, strings.Trim(string(s.Value), `"`))
		}
	}
}

func printJSON(w io.Writer, results []result, top int) error {
	object := make(map[string]any, len(results))
	for _, r := range results {
		if rows := topScores(r.value, top); rows != nil {
			object[r.name] = rows
			continue
		}
		text, err := interop.ToJSON(r.value)
		if err != nil {
			return status.Annotate(err, "output %q", r.name)
		}
		object[r.name] = json.RawMessage(text)
	}
	return writeJSON(w, object)
}
