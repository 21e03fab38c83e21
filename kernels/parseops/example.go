package parseops

import (
	"cmp"
	"slices"
	"sync/atomic"

	"github.com/kfrt/kfrt/fallback"
	"github.com/kfrt/kfrt/kernels/internal/kernelkit"
	"github.com/kfrt/kfrt/kernels/internal/textkit"
	"github.com/kfrt/kfrt/status"
	"github.com/kfrt/kfrt/tensor"
)

// exampleParser is the kernel of every op that parses Examples or SequenceExamples.
type exampleParser struct {
	exampleOp
	// features holds those of the context, and then the lists. Each group is sparse, dense and then ragged.
	features        []feature
	contextFeatures int
	// keyCounts is how many keys each input of keys holds.
	keyCounts []int
	// attrKeys and attrOptional stand in for inputs, in the ops that have attributes instead.
	attrKeys, attrOptional []string
	// index is that of the last keys, which are nearly always constant.
	index atomic.Pointer[keyIndex]
}

// batch is the state of one parse. Its slices are reused from call to call.
type batch struct {
	features []feature
	index    *keyIndex
	records  []string
	found    places
	keys     []string
	absences []absence
	columns  []column
	// failures holds each worker's first malformed record.
	failures []failure
}

type failure struct {
	record int
	err    error
}

func (k *exampleParser) Compute(ctx *fallback.OpKernelContext) error {
	serialized := ctx.Input(0)
	b := fallback.Local[batch](ctx)
	if rank := serialized.Rank(); rank < k.minRank || rank > k.maxRank {
		return status.Errorf(status.InvalidArgument, "serialized must have a rank from %d to %d, got shape %s", k.minRank, k.maxRank, serialized.Shape())
	}
	b.begin(k.features, tensor.Flat[string](serialized))
	defer b.end()
	if err := cmp.Or(k.checkNames(ctx), k.readKeys(ctx, b)); err != nil {
		return err
	}
	if err := k.readAbsences(ctx, b); err != nil {
		return err
	}
	if err := b.parse(ctx); err != nil {
		return err
	}
	for i := range k.features {
		if err := k.features[i].emit(ctx, &b.columns[i], serialized.Shape(), b.absences[i].value); err != nil {
			return err
		}
	}
	return nil
}

func (k *exampleParser) checkNames(ctx *fallback.OpKernelContext) error {
	if !k.hasNames || ctx.Input(1).Len() == 0 {
		return nil
	}
	return kernelkit.CheckShape(ctx.Input(1), "the names", ctx.Input(0).Shape()...)
}

func (k *exampleParser) readKeys(ctx *fallback.OpKernelContext, b *batch) error {
	b.keys = append(b.keys[:0], k.attrKeys...)
	for i, count := range k.keyCounts {
		input := ctx.Input(firstKeyInput + i)
		if input.Len() != count || input.Rank() > 1 {
			return status.Errorf(status.InvalidArgument, "input %d must hold %d keys, got shape %s", firstKeyInput+i, count, input.Shape())
		}
		b.keys = append(b.keys, tensor.Flat[string](input)...)
	}
	b.index = k.index.Load()
	if b.index == nil || !slices.Equal(b.index.keys, b.keys) {
		b.index = newKeyIndex(b.keys, k.contextFeatures)
		k.index.Store(b.index)
	}
	return nil
}

// readAbsences reads the defaults, and which dense lists are optional: they are named, or have a flag each.
func (k *exampleParser) readAbsences(ctx *fallback.OpKernelContext, b *batch) (err error) {
	var flags []bool
	optional := k.attrOptional
	defaults := ctx.Inputs()[k.inputsBeforeKeys()+len(k.keyCounts):]
	switch k.optional {
	case optionalByInput:
		optional = tensor.Flat[string](ctx.Input(1))
	case optionalByFlags:
		flags = tensor.Flat[bool](defaults[0])
		defaults = defaults[1:]
	}
	for i := range k.features {
		switch f := &k.features[i]; {
		case f.form == sparse || f.form == ragged:
		case !f.isList:
			b.absences[i], err = f.absenceOf(defaults[0])
			defaults = defaults[1:]
		case k.optional != optionalByFlags:
			b.absences[i].isAllowed = slices.Contains(optional, b.keys[i])
		case len(flags) == 0:
			err = status.Errorf(status.InvalidArgument, "feature_list_dense_missing_assumed_empty has no flag for it")
		default:
			b.absences[i].isAllowed, flags = flags[0], flags[1:]
		}
		if err != nil {
			return status.Annotate(err, "feature %q", b.keys[i])
		}
	}
	return nil
}

func (b *batch) begin(features []feature, records []string) {
	b.features, b.records = features, records
	b.absences = slices.Grow(b.absences[:0], len(features))[:len(features)]
	b.columns = slices.Grow(b.columns[:0], len(features))[:len(features)]
}

func (b *batch) end() {
	for i := range b.columns {
		b.columns[i].release()
	}
	clear(b.absences)
	clear(b.failures)
	b.features = nil
	b.index = nil
	b.records = nil
	b.found = nil
}

// parse fills the columns. Whatever the threads do, the error is that of the first bad record or feature.
func (b *batch) parse(ctx *fallback.OpKernelContext) (err error) {
	if b.found, err = fallback.Scratch[int](ctx, kernelkit.MultiplySizes(len(b.records), 2*len(b.features))); err != nil {
		return err
	}
	threads := ctx.Host().Cores()
	b.failures = slices.Grow(b.failures[:0], threads)[:threads]
	if err := fallback.Parallel(ctx, len(b.records), textkit.Cost(b.records, 20, 0.5), locateJob{b}); err != nil {
		return err
	}
	first := failure{record: len(b.records)}
	for _, f := range b.failures {
		if f.err != nil && f.record < first.record {
			first = f
		}
	}
	if first.err != nil {
		return status.Annotate(first.err, "record %d", first.record)
	}
	// The records may all be one string, and a column takes up to 8 bytes per byte of them.
	size := b.wantedBytes()
	if limit := ctx.Limits().CallBytes; size > limit/8 {
		return status.Errorf(status.ResourceExhausted, "parsing %d bytes of features could exceed the limit of %d bytes per call", size, limit)
	}
	cost := 25*float64(len(b.records)) + float64(size)/float64(max(len(b.features), 1))
	err = fallback.Parallel(ctx, len(b.features), cost, columnJob{b})
	for i := range b.columns {
		err = cmp.Or(err, b.columns[i].err)
	}
	return err
}

func (b *batch) placesOf(record int) places {
	size := 2 * len(b.features)
	return b.found[record*size:][:size]
}

func (b *batch) wantedBytes() (size int) {
	for record := range b.records {
		found := b.placesOf(record)
		for _, slot := range b.index.slots {
			size = kernelkit.AddSizes(size, found.at(slot).end-found.at(slot).start)
		}
	}
	return size
}

type locateJob struct{ *batch }

func (j locateJob) Run(worker, lo, hi int) {
	for record := lo; record < hi; record++ {
		if err := j.index.locate(j.placesOf(record), j.records[record]); err != nil {
			if f := &j.failures[worker]; f.err == nil || record < f.record {
				*f = failure{record, err}
			}
			return
		}
	}
}

type columnJob struct{ *batch }

func (j columnJob) Run(_, lo, hi int) {
	for i := lo; i < hi; i++ {
		f := &j.features[i]
		c := &j.columns[i]
		slot := j.index.slots[i]
		c.reset(f.dtype)
		for record := j.readShortRows(i, 0); record < len(j.records); record = j.readShortRows(i, record+1) {
			if err := f.read(c, j.records[record], j.placesOf(record).at(slot), j.absences[i].isAllowed); err != nil {
				c.err = status.Annotate(err, "record %d, feature %q", record, j.keys[i])
				break
			}
		}
	}
}
