package lookupops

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
	const name = "InitializeTableFromTextFile"
	for _, version := range versions {
		opmeta.Register(version.op(name).Input("filename: string").Attr("key_index: int >= -2", "value_index: int >= -2",
			"vocab_size: int >= -1 = -1", `delimiter: string = '\t'`, "offset: int = 0"))
		fallback.RegisterAsyncKernel(name+string(version), newTextFileLoader)
	}
}

// What key_index and value_index may be, beside the number of a column.
const (
	lineNumber = -1
	wholeLine  = -2
)

// textFileLoader fills a static table with one pair per line.
type textFileLoader struct {
	keyColumn, valueColumn int
	// lines is how many to read, or -1 for all.
	lines     int
	delimiter string
	offset    int64
}

func newTextFileLoader(c *fallback.OpKernelConstruction) (fallback.AsyncOpKernel, error) {
	k := new(textFileLoader)
	err := cmp.Or(c.GetAttr("key_index", &k.keyColumn), c.GetAttr("value_index", &k.valueColumn),
		c.GetAttr("vocab_size", &k.lines), c.GetAttr("delimiter", &k.delimiter), c.GetAttr("offset", &k.offset))
	if err == nil && len(k.delimiter) != 1 {
		err = status.Errorf(status.InvalidArgument, "delimiter must be one byte, got %q", k.delimiter)
	}
	return k, err
}

func (k *textFileLoader) ComputeAsync(ctx *fallback.OpKernelContext, done func(error)) {
	ctx.RunBlocking(done, func() error { return onTable(k.load)(ctx) })
}

func (k *textFileLoader) load(ctx *fallback.OpKernelContext, t *table) error {
	name, err := kernelkit.Scalar[string](ctx.Input(1), "filename")
	if err = cmp.Or(err, checkInitializable(t), checkColumn(k.keyColumn, t.keyDType), checkColumn(k.valueColumn, t.valueDType)); err != nil {
		return err
	}
	t.mu.RLock()
	isFilled := t.entries != nil
	t.mu.RUnlock()
	if isFilled {
		return nil
	}
	text, err := textkit.ReadFile(ctx, name)
	if err != nil {
		return err
	}
	keys, values, err := k.parse(ctx, t, text)
	if err == nil {
		err = t.replace(ctx, keys, values)
	}
	return status.Annotate(err, "file %q", name)
}

func checkColumn(column int, dtype tensor.DType) error {
	if column == lineNumber && dtype != tensor.Int64 || !textkit.CanParse(dtype) {
		return status.Errorf(status.InvalidArgument, "index %d of a line cannot be read as %s", column, dtype)
	}
	return nil
}

// parse keeps a byte order mark as part of the first line, because the model was trained that way.
func (k *textFileLoader) parse(ctx *fallback.OpKernelContext, t *table, text string) (keys, values *tensor.Tensor, err error) {
	count := strings.Count(strings.TrimSuffix(text, "\n"), "\n") + 1
	switch {
	case text == "" || k.lines == 0:
		return nil, nil, status.Errorf(status.OutOfRange, "there are no lines to read")
	case k.lines > count:
		return nil, nil, status.Errorf(status.InvalidArgument, "vocab_size is %d, but there are %d lines", k.lines, count)
	case k.lines > 0:
		count = k.lines
	}
	keys, keysErr := ctx.AllocateTemp(t.keyDType, tensor.Shape{count})
	values, valuesErr := ctx.AllocateTemp(t.valueDType, tensor.Shape{count})
	if err = cmp.Or(keysErr, valuesErr); err != nil {
		return nil, nil, err
	}
	for i := range count {
		var line string
		line, text, _ = strings.Cut(text, "\n")
		line = strings.TrimSuffix(line, "\r")
		if err := cmp.Or(k.readColumn(keys, i, line, k.keyColumn), k.readColumn(values, i, line, k.valueColumn)); err != nil {
			return nil, nil, status.Annotate(err, "line %d", i+1)
		}
	}
	return keys, values, nil
}

// readColumn sets element i of dst from line i.
func (k *textFileLoader) readColumn(dst *tensor.Tensor, i int, line string, column int) error {
	switch {
	case line == "":
		return status.Errorf(status.InvalidArgument, "it is empty")
	case column == lineNumber:
		tensor.Flat[int64](dst)[i] = int64(i) + k.offset
		return nil
	case column == wholeLine:
		return textkit.Parse(dst, i, line)
	}
	count := 0
	for field := range strings.SplitSeq(line, k.delimiter) {
		if count == column {
			return textkit.Parse(dst, i, field)
		}
		count++
	}
	return status.Errorf(status.InvalidArgument, "it has %d columns, and so none with index %d", count, column)
}
