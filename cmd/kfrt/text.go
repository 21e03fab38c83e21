package main

import (
	"encoding/json"
	"fmt"
	"io"
	"strconv"
	"strings"
	"text/tabwriter"
	"unicode"

	"github.com/kfrt/kfrt"
)

// escapeControls keeps text that came from a model from being obeyed by a terminal.
func escapeControls(text string) string {
	var out strings.Builder
	for _, r := range text {
		if unicode.IsGraphic(r) {
			out.WriteRune(r)
		} else {
			out.WriteString(strings.Trim(strconv.QuoteRune(r), "'"))
		}
	}
	return out.String()
}

// table writes aligned columns, with every cell escaped.
type table struct{ *tabwriter.Writer }

func newTable(w io.Writer) table { return table{tabwriter.NewWriter(w, 0, 0, 2, ' ', 0)} }

func (t table) row(cells ...any) {
	texts := make([]string, len(cells))
	for i, cell := range cells {
		texts[i] = escapeControls(fmt.Sprint(cell))
	}
	fmt.Fprintln(t, strings.Join(texts, "\t"))
}

func writeJSON(w io.Writer, value any) error { return json.NewEncoder(w).Encode(value) }

// typeOf reads like "float32[?,3]".
func typeOf(info kfrt.TensorInfo) string {
	if !info.Shape.KnownRank {
		return info.DType.String() + "[...]"
	}
	return info.DType.String() + info.Shape.String()
}
