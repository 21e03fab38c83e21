package graph

import (
	"fmt"
	"io"
	"maps"
	"strconv"
	"strings"
	"unicode"

	"github.com/kfrt/kfrt/opmeta"
	"github.com/kfrt/kfrt/tensor"
)

// printedElements is how much of a constant the text form shows.
const printedElements = 6

// String returns the graph as text for people, a node a line, each after its inputs:
//
//	sum = AddV2(x, split:1) after(check) {T=float32} on "/device:CPU:0"
//
// Names with unusual characters are quoted, so the text is safe to print.
func (g *Graph) String() string {
	var text strings.Builder
	for _, n := range g.printOrder() {
		text.WriteString(n.String() + "\n")
	}
	return text.String()
}

// printOrder settles for the order of creation if there is a cycle: a broken graph is worth reading too.
func (g *Graph) printOrder() []*Node {
	if order, err := g.Order(); err == nil {
		return order
	}
	return g.Nodes()
}

// String returns the function as text: its signature, its nodes as [Graph.String] gives them, and its results.
func (f *Function) String() string {
	typeOf := func(n *Node) string {
		if placeholder := n.attrs["T"].GetPlaceholder(); placeholder != "" {
			return "$" + printable(placeholder)
		}
		return baseType(n.attrs["T"].GetType()).String()
	}
	var text strings.Builder
	fmt.Fprintf(&text, "func %s(%s) (%s) {\n", printable(f.Name),
		join(f.Args, func(arg *Node) string { return printable(arg.name) + " " + typeOf(arg) }), join(f.Rets, typeOf))
	for _, n := range f.printOrder() {
		if !n.isInterface() {
			text.WriteString("  " + n.String() + "\n")
		}
	}
	for _, ret := range f.ControlRets {
		text.WriteString("  wait" + ret.controlText() + "\n")
	}
	results := join(f.Rets, func(ret *Node) string { return join(ret.inputs, Output.text) + ret.controlText() })
	text.WriteString(strings.TrimRight("  return "+results, " ") + "\n}\n")
	return text.String()
}

// String returns the node's line in [Graph.String].
func (n *Node) String() string {
	operands, attrs := join(n.inputs, Output.text), n.attrs
	if n.constant != nil {
		operands, attrs = n.constantText(), maps.Clone(attrs)
		delete(attrs, "value")
		delete(attrs, "dtype")
	}
	line := printable(n.name) + " = " + printable(n.op) + "(" + operands + ")" + n.controlText()
	if len(attrs) > 0 {
		line += " " + attrs.String()
	}
	if n.Device != "" {
		line += " on " + strconv.Quote(n.Device)
	}
	return line
}

// constantText decodes only small constants: a few bytes of a file can describe a huge one.
func (n *Node) constantText() string {
	const maxDecoded = 1 << 10
	value := n.constant.value
	if proto := n.constant.proto; proto != nil {
		var err error
		if value, err = (tensor.Decoder{MaxBytes: maxDecoded}).FromProto(proto); err != nil {
			return opmeta.Format(n.attrs["value"])
		}
	}
	return fmt.Sprintf("%v%v %s", value.DType(), value.Shape(), value.Summarize(printedElements))
}

func (n *Node) controlText() string {
	if len(n.controlInputs) == 0 {
		return ""
	}
	return " after(" + join(n.controlInputs, func(control *Node) string { return printable(control.name) }) + ")"
}

func (o Output) text() string {
	if o.Index == 0 && !o.Node.IsSymbolic() {
		return printable(o.Node.name)
	}
	return printable(o.String())
}

func join[T any](items []T, text func(T) string) string {
	texts := make([]string, len(items))
	for i, item := range items {
		texts[i] = text(item)
	}
	return strings.Join(texts, ", ")
}

// printable quotes a name unless it is made of the characters that TensorFlow allows in one.
func printable(name string) string {
	isUnusual := func(r rune) bool {
		return r > unicode.MaxASCII || !unicode.IsLetter(r) && !unicode.IsDigit(r) && !strings.ContainsRune("_./->:", r)
	}
	if name == "" || strings.ContainsFunc(name, isUnusual) {
		return strconv.Quote(name)
	}
	return name
}

// WriteDOT draws the graph in Graphviz's language. Data edges show their dtypes, and control edges are dashed.
func (g *Graph) WriteDOT(w io.Writer) error {
	var text strings.Builder
	text.WriteString("digraph {\n  node [shape=box, style=rounded];\n")
	nodes := g.printOrder()
	for _, n := range nodes {
		lines := []string{printable(n.name), printable(n.op)}
		for _, f := range functionsIn(n.attrs) {
			lines = append(lines, "@"+printable(f.Name))
		}
		fmt.Fprintf(&text, "  n%d [label=%s];\n", n.id, dotLabel(lines...))
	}
	for _, n := range nodes {
		for _, input := range n.inputs {
			fmt.Fprintf(&text, "  n%d -> n%d [label=%s];\n", input.Node.id, n.id, dotLabel(input.edgeText()))
		}
		for _, control := range n.controlInputs {
			fmt.Fprintf(&text, "  n%d -> n%d [style=dashed];\n", control.id, n.id)
		}
	}
	text.WriteString("}\n")
	_, err := io.WriteString(w, text.String())
	return err
}

func (o Output) edgeText() string {
	var text string
	if o.Index > 0 {
		text = ":" + strconv.Itoa(o.Index) + " "
	}
	if dtype := o.DType(); dtype != tensor.Invalid {
		text += dtype.String()
	}
	return strings.TrimSpace(text)
}

// dotEscaper covers the ampersand too, because Graphviz expands HTML entities in plain labels.
var dotEscaper = strings.NewReplacer(`\`, `\\`, `"`, `\"`, "&", "&amp;", "\n", `\n`)

func dotLabel(lines ...string) string {
	return `"` + dotEscaper.Replace(strings.Join(lines, "\n")) + `"`
}
