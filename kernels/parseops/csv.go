package parseops

import (
	"cmp"
	"strings"

	"github.com/kfrt/kfrt/fallback"
	"github.com/kfrt/kfrt/kernels/internal/kernelkit"
	"github.com/kfrt/kfrt/kernels/internal/textkit"
	"github.com/kfrt/kfrt/opmeta"
	"github.com/kfrt/kfrt/status"
	"github.com/kfrt/kfrt/tensor"
)

func init() {
	kernelkit.Define(opmeta.Op("DecodeCSV").Input("records: string", "record_defaults: OUT_TYPE").Output("output: OUT_TYPE").
		Attr("OUT_TYPE: list({float, double, int32, int64, string}) >= 1", "field_delim: string = ','", "use_quote_delim: bool = true",
			"na_value: string = ''", "select_cols: list(int) = []"), newCSVDecoder)
}

// csvDecoder does not use encoding/csv, whose rules for quotes and line breaks are not TensorFlow's.
type csvDecoder struct {
	delimiter, missing string
	usesQuotes         bool
	// selected is empty if every column is wanted.
	selected []int
}

func newCSVDecoder(c *fallback.OpKernelConstruction) (fallback.OpKernel, error) {
	k := new(csvDecoder)
	if err := cmp.Or(c.GetAttr("field_delim", &k.delimiter), c.GetAttr("use_quote_delim", &k.usesQuotes),
		c.GetAttr("na_value", &k.missing), c.GetAttr("select_cols", &k.selected)); err != nil {
		return nil, err
	}
	if len(k.delimiter) != 1 {
		return nil, status.Errorf(status.InvalidArgument, "field_delim must be one byte, got %q", k.delimiter)
	}
	previous := -1
	for _, column := range k.selected {
		if column <= previous || len(k.selected) != c.NumOutputs() {
			return nil, status.Errorf(status.InvalidArgument, "select_cols must hold %d rising indices, got %v", c.NumOutputs(), k.selected)
		}
		previous = column
	}
	return k, nil
}

func (k *csvDecoder) Compute(ctx *fallback.OpKernelContext) (err error) {
	records, defaults := ctx.Input(0), ctx.Inputs()[1:]
	outputs := make([]*tensor.Tensor, len(defaults))
	for i, value := range defaults {
		if value.Rank() > 1 || value.Len() > 1 {
			return status.Errorf(status.InvalidArgument, "default %d must be one value or an empty vector, got shape %s", i, value.Shape())
		}
		if outputs[i], err = ctx.AllocateOutput(i, records.Shape()); err != nil {
			return err
		}
	}
	fields := make([]string, 0, len(outputs)+1)
	escapedBytes := 0
	for row, record := range tensor.Flat[string](records) {
		if strings.Contains(record, `""`) { // Only such fields are copied.
			escapedBytes += len(record)
			if err := textkit.CheckSize(ctx, escapedBytes); err != nil {
				return err
			}
		}
		if fields, err = k.appendFields(fields[:0], record); err == nil {
			err = k.store(outputs, row, fields, defaults)
		}
		if err = cmp.Or(err, ctx.Context().Err()); err != nil {
			return status.Annotate(err, "record %d", row)
		}
	}
	return nil
}

func (k *csvDecoder) store(outputs []*tensor.Tensor, row int, fields []string, defaults []*tensor.Tensor) error {
	if len(fields) != len(outputs) {
		return status.Errorf(status.InvalidArgument, "expected %d fields, got %d", len(outputs), len(fields))
	}
	for i, field := range fields {
		switch {
		case field != "" && field != k.missing:
			if err := textkit.Parse(outputs[i], row, field); err != nil {
				return status.Annotate(err, "field %d", i)
			}
		case defaults[i].Len() == 0:
			return status.Errorf(status.InvalidArgument, "field %d is required, but missing", i)
		default:
			tensor.Copy(outputs[i], row, defaults[i], 0, 1)
		}
	}
	return nil
}

// appendFields appends the wanted fields. It reads no further than the last selected column.
func (k *csvDecoder) appendFields(fields []string, record string) ([]string, error) {
	for column, hasMore := 0, record != ""; hasMore; column++ {
		var field string
		var err error
		record = strings.TrimLeft(record, "\r\n")
		if k.usesQuotes && strings.HasPrefix(record, `"`) {
			field, record, hasMore, err = k.cutQuoted(record[1:])
		} else {
			field, record, hasMore, err = k.cutPlain(record)
		}
		if err != nil {
			return nil, status.Annotate(err, "column %d", column)
		}
		if len(k.selected) == 0 || k.selected[len(fields)] == column {
			fields = append(fields, field)
			if len(fields) == len(k.selected) {
				break
			}
		}
	}
	return fields, nil
}

func (k *csvDecoder) cutPlain(s string) (field, rest string, hasMore bool, err error) {
	for i := range len(s) {
		if s[i] == k.delimiter[0] {
			return s[:i], s[i+1:], true, nil
		}
		if s[i] == '\r' || s[i] == '\n' || s[i] == '"' && k.usesQuotes {
			return "", "", false, status.Errorf(status.InvalidArgument, "a field that is not quoted holds %q", s[i])
		}
	}
	return s, "", false, nil
}

// cutQuoted takes what follows an opening quote.
func (k *csvDecoder) cutQuoted(s string) (field, rest string, hasMore bool, err error) {
	for rest = s; ; rest = rest[1:] {
		var isClosed bool
		_, rest, isClosed = strings.Cut(rest, `"`)
		if !isClosed {
			return "", "", false, status.Errorf(status.InvalidArgument, "a quoted field does not end")
		}
		field = s[:len(s)-len(rest)-1]
		if rest == "" || rest[0] == k.delimiter[0] {
			rest, hasMore = strings.CutPrefix(rest, k.delimiter)
			return strings.ReplaceAll(field, `""`, `"`), rest, hasMore, nil
		}
		if rest[0] != '"' {
			return "", "", false, status.Errorf(status.InvalidArgument, "a quote inside a quoted field must be doubled")
		}
	}
}
