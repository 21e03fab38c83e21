package main

import (
	"cmp"
	"fmt"
	"io"
	"maps"
	"slices"
	"strconv"
	"strings"

	"github.com/spf13/cobra"

	"github.com/kfrt/kfrt"
)

const lineWidth = 100

func showCommand() *cobra.Command {
	var f modelFlags
	cmd := &cobra.Command{
		Use:   "show MODEL",
		Short: "List a model's signatures and ops, and the ops that are missing",
		Args:  oneModel,
		RunE: func(cmd *cobra.Command, args []string) error {
			options, err := f.options()
			if err != nil {
				return err
			}
			description, err := kfrt.Inspect(args[0], options...)
			if err != nil {
				return err
			}
			return printDescription(cmd.OutOrStdout(), description)
		},
	}
	f.register(cmd)
	return cmd
}

func printDescription(w io.Writer, d *kfrt.Description) error {
	out := newTable(w)
	switch d.Format {
	case "SavedModel":
		out.row("SavedModel from TensorFlow " + cmp.Or(d.Producer, "(unknown version)") + ", tags " + strings.Join(d.Tags, ","))
	case "ONNX":
		out.row("ONNX model from " + cmp.Or(d.Producer, "an unknown program"))
	default:
		out.row("GraphDef: any tensor can be fed or fetched; shown are its placeholders and the nodes that nothing uses")
	}
	for _, tags := range d.TagSets {
		if !slices.Equal(tags, d.Tags) {
			out.row("also has --tags " + strings.Join(tags, ","))
		}
	}
	if len(d.Signatures) == 0 {
		out.row("no signatures: export the model again with tf.saved_model.save(..., signatures=...)")
	}
	for _, signature := range d.Signatures {
		out.row()
		if d.IsSavedModel {
			out.row("signature " + signature.Name)
		}
		printSignature(out, signature)
	}
	return out.Flush()
}

func printSignature(out table, s kfrt.SignatureDescription) {
	for _, input := range s.Inputs {
		note := ""
		if input.IsOptional {
			note = " (optional)"
		}
		out.row("  input", input.Name, namedTypeOf(input)+note)
	}
	for _, output := range s.Outputs {
		out.row("  output", output.Name, namedTypeOf(output))
	}
	if s.Err != nil {
		out.row("  error", s.Err)
		return
	}
	ops := slices.SortedFunc(maps.Keys(s.Ops), func(a, b string) int { return cmp.Or(s.Ops[b]-s.Ops[a], cmp.Compare(a, b)) })
	for i, op := range ops {
		ops[i] = fmt.Sprintf("%s ×%d", op, s.Ops[op])
	}
	printWrapped(out, "  ops", ops)
	var foreign []string
	for _, op := range slices.Sorted(maps.Keys(s.Foreign)) {
		for _, node := range s.Foreign[op] {
			foreign = append(foreign, fmt.Sprintf("%s (%s)", node, op))
		}
	}
	printWrapped(out, "  fall back", foreign)
	printWrapped(out, "  missing", s.Missing)
	if len(s.Missing) == 0 {
		out.row("  missing", "none")
	}
}

// namedTypeOf is typeOf with the names that the file gives the open sizes.
func namedTypeOf(info kfrt.TensorInfo) string {
	if info.SizeNames == nil {
		return typeOf(info)
	}
	sizes := make([]string, len(info.Shape.Dims))
	for axis, size := range info.Shape.Dims {
		sizes[axis] = strconv.Itoa(size)
		if size < 0 {
			sizes[axis] = cmp.Or(info.SizeNames[axis], "?")
		}
	}
	return fmt.Sprintf("%s[%s]", info.DType, strings.Join(sizes, ","))
}

// printWrapped lists items beside a label, on as many lines as they need.
func printWrapped(out table, label string, items []string) {
	var line string
	for i, item := range items {
		line += item
		if i == len(items)-1 {
			out.row(label, line)
		} else if line += ", "; len(line)+len(items[i+1]) > lineWidth {
			out.row(label, strings.TrimSpace(line))
			label, line = "", ""
		}
	}
}
