package batching_test

import (
	"context"
	"log/slog"
	"slices"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/kfrt/kfrt/engine"
	"github.com/kfrt/kfrt/serving/batching"
	"github.com/kfrt/kfrt/status"
	"github.com/kfrt/kfrt/tensor"
)

// callTime is how long each call of a fake takes. The tests run on synctest's clock, so no time passes.
const callTime = 100 * time.Microsecond

// fake is a model of one float32 input and one output, which records the shapes that it is called with.
type fake struct {
	compute       func(x *tensor.Tensor) (*tensor.Tensor, error)
	input, output tensor.PartialShape
	changesState  bool
	takes         time.Duration

	mu     sync.Mutex
	shapes []tensor.Shape
}

func (f *fake) ChangesState() bool { return f.changesState }

func (f *fake) Inputs() []engine.TensorInfo {
	return []engine.TensorInfo{{Name: "x", DType: tensor.Float32, Shape: f.input}}
}

func (f *fake) Outputs() []engine.TensorInfo {
	return []engine.TensorInfo{{Name: "y", DType: tensor.Float32, Shape: f.output}}
}

func (f *fake) Call(ctx context.Context, inputs ...*tensor.Tensor) ([]*tensor.Tensor, error) {
	f.mu.Lock()
	f.shapes = append(f.shapes, inputs[0].Shape())
	f.mu.Unlock()
	select {
	case <-time.After(max(f.takes, callTime)):
	case <-ctx.Done():
		return nil, status.From(ctx.Err())
	}
	y, err := f.compute(inputs[0])
	return []*tensor.Tensor{y}, err
}

// takeRows returns the first size of each call since it was last asked.
func (f *fake) takeRows() (rows []int) {
	f.mu.Lock()
	defer f.mu.Unlock()
	for _, shape := range f.shapes {
		rows = append(rows, shape[0])
	}
	f.shapes = nil
	return rows
}

// double refuses negative numbers.
func double(x *tensor.Tensor) (*tensor.Tensor, error) {
	y := x.Clone()
	for i, value := range tensor.Flat[float32](y) {
		if value < 0 {
			return nil, status.Errorf(status.InvalidArgument, "%v is negative", value)
		}
		tensor.Flat[float32](y)[i] *= 2
	}
	return y, nil
}

func newBatcher(t *testing.T, model batching.Callable, options batching.Options) (*batching.Batcher, *strings.Builder) {
	log := new(strings.Builder)
	options.Logger = slog.New(slog.NewTextHandler(log, nil))
	options.Concurrency = max(options.Concurrency, 1)
	b, err := batching.New(model, options)
	require.NoError(t, err)
	return b, log
}

type result struct {
	y   *tensor.Tensor
	err error
}

// start makes a call, and returns once it runs or waits.
func start(ctx context.Context, b *batching.Batcher, x *tensor.Tensor) <-chan result {
	done := make(chan result, 1)
	go func() {
		outputs, err := b.Call(ctx, x)
		if err != nil {
			done <- result{err: err}
			return
		}
		done <- result{y: outputs[0]}
	}()
	synctest.Wait()
	return done
}

// burst makes the calls at one instant, in order. The first finds the model idle.
func burst(t *testing.T, b *batching.Batcher, inputs ...*tensor.Tensor) (results []result) {
	var pending []<-chan result
	for _, x := range inputs {
		pending = append(pending, start(t.Context(), b, x))
	}
	for _, done := range pending {
		results = append(results, <-done)
	}
	synctest.Wait()
	return results
}

// rows returns n requests of one row each, with the values 1 to n.
func rows(n int) (inputs []*tensor.Tensor) {
	for i := range n {
		inputs = append(inputs, tensor.Vector(float32(i+1)))
	}
	return inputs
}

func assertAsAlone(t *testing.T, model *fake, inputs []*tensor.Tensor, results []result) {
	t.Helper()
	for i, x := range inputs {
		want, err := model.compute(x)
		if err != nil {
			assert.EqualError(t, results[i].err, err.Error())
		} else if assert.NoError(t, results[i].err) {
			assert.Equal(t, want.String(), results[i].y.String())
		}
	}
}

// trusted returns a batcher whose trials are over.
func trusted(t *testing.T, options batching.Options) (*batching.Batcher, *fake) {
	model := &fake{compute: double}
	b, log := newBatcher(t, model, options)
	for range 20 {
		assertAsAlone(t, model, rows(5), burst(t, b, rows(5)...))
	}
	require.Empty(t, log.String())
	model.takeRows()
	return b, model
}

func TestALoneCallerNeverWaits(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		b, _ := trusted(t, batching.Options{Timeout: time.Hour})
		begin := time.Now()
		for range 100 {
			_, err := b.Call(t.Context(), tensor.Vector[float32](1))
			require.NoError(t, err)
		}
		assert.Equal(t, 100*callTime, time.Since(begin))
	})
}

func TestIdleCoresAreUsedBeforeBatchesForm(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		model := &fake{compute: double}
		b, _ := newBatcher(t, model, batching.Options{Concurrency: 4})
		burst(t, b, rows(4)...)
		assert.Equal(t, []int{1, 1, 1, 1}, model.takeRows())
	})
}

func TestBatchSizes(t *testing.T) {
	for name, c := range map[string]struct {
		options batching.Options
		want    []int
	}{
		"default": {batching.Options{}, []int{1, 10}},
		"bounded": {batching.Options{MaxBatchSize: 4}, []int{1, 4, 4, 2}},
		"off":     {batching.Options{MaxBatchSize: 1}, slices.Repeat([]int{1}, 11)},
		"allowed": {batching.Options{AllowedBatchSizes: []int{4, 7}}, []int{1, 7, 4}},
	} {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				b, model := trusted(t, c.options)
				assertAsAlone(t, model, rows(11), burst(t, b, rows(11)...))
				assert.Equal(t, c.want, model.takeRows())
			})
		})
	}
}

func TestSlowRowsAreNotBatchedByDefault(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		model := &fake{compute: double, takes: 40 * time.Millisecond}
		b, _ := newBatcher(t, model, batching.Options{})
		burst(t, b, rows(4)...)
		assert.Equal(t, []int{1, 1, 1, 1}, model.takeRows())
	})
}

func TestTimeoutHoldsABatchThatHasBegun(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		b, model := trusted(t, batching.Options{MaxBatchSize: 4, Timeout: time.Second})
		for _, late := range []int{1, 2} {
			begin := time.Now()
			var last <-chan result
			for _, x := range rows(3) {
				last = start(t.Context(), b, x)
			}
			time.Sleep(time.Millisecond)
			burst(t, b, rows(late)...)
			<-last
			assert.Equal(t, []int{1, 2 + late}, model.takeRows())
			assert.Equal(t, late == 1, time.Since(begin) >= time.Second, "only a batch that is not full waits")
		}
	})
}

func TestABadRowFailsOnlyItsOwnRequest(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		b, model := trusted(t, batching.Options{})
		inputs := rows(12)
		inputs[3] = tensor.Vector[float32](5, -3)
		inputs[10] = tensor.Vector[float32](-10)
		assertAsAlone(t, model, inputs, burst(t, b, inputs...))

		model.takeRows()
		burst(t, b, rows(5)...)
		assert.Equal(t, []int{1, 4}, model.takeRows(), "batching goes on")
	})
}

func TestOnlyRequestsOfOneShapeAreJoined(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		b, model := trusted(t, batching.Options{})
		narrow, wide := matrix(t, 1, 1, 2), matrix(t, 1, 1, 2, 3)
		inputs := []*tensor.Tensor{narrow, wide, narrow, tensor.Scalar[float32](7), wide, narrow}
		assertAsAlone(t, model, inputs, burst(t, b, inputs...))
		assert.Equal(t, []tensor.Shape{{1, 2}, {2, 3}, {2, 2}, {}}, model.shapes)
	})
}

func matrix(t *testing.T, rows int, values ...float32) *tensor.Tensor {
	m, err := tensor.FromSlice(values, rows, len(values)/rows)
	require.NoError(t, err)
	return m
}

func TestPadding(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		b, _ := trusted(t, batching.Options{PadVariableLength: true})
		results := burst(t, b, matrix(t, 1, 1), matrix(t, 2, 1, 2, 3, 4), matrix(t, 1, 5, 6, 7))
		assert.Equal(t, matrix(t, 2, 2, 4, 2, 6, 8, 2).String(), results[1].y.String())
		assert.Equal(t, matrix(t, 1, 10, 12, 14).String(), results[2].y.String())
	})
}

func TestLargeRequests(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		large := []*tensor.Tensor{tensor.Vector[float32](1, 2, 3, 4, 5, 6, 7, 8, 9, 10)}
		b, model := trusted(t, batching.Options{MaxBatchSize: 4})
		assertAsAlone(t, model, large, burst(t, b, large...))
		assert.Equal(t, []int{10}, model.takeRows())

		b, model = trusted(t, batching.Options{MaxBatchSize: 4, SplitLargeRequests: true})
		assertAsAlone(t, model, large, burst(t, b, large...))
		assert.Equal(t, []int{4, 4, 2}, model.takeRows())

		b, _ = trusted(t, batching.Options{MaxRequestSize: 9})
		assert.ErrorIs(t, burst(t, b, large...)[0].err, status.InvalidArgument)
	})
}

func TestOutputsThatDoNotFollowTheBatchAreFoundOut(t *testing.T) {
	total := func(x []float32) (sum float32) {
		for _, value := range x {
			sum += value
		}
		return sum
	}
	for name, compute := range map[string]func(x []float32) (*tensor.Tensor, error){
		"a scalar":       func(x []float32) (*tensor.Tensor, error) { return tensor.Scalar(total(x)), nil },
		"one row":        func(x []float32) (*tensor.Tensor, error) { return tensor.Vector(total(x)), nil },
		"always 4 rows":  func([]float32) (*tensor.Tensor, error) { return tensor.Vector[float32](1, 2, 3, 4), nil },
		"pairs of rows":  func(x []float32) (*tensor.Tensor, error) { return tensor.New(tensor.Float32, len(x), len(x)) },
		"one row a call": func(x []float32) (*tensor.Tensor, error) { return tensor.FromSlice(slices.Clone(x), 1) },
		"reversed": func(x []float32) (*tensor.Tensor, error) {
			y := slices.Clone(x)
			slices.Reverse(y)
			return tensor.Vector(y...), nil
		},
		"centred": func(x []float32) (*tensor.Tensor, error) {
			y := slices.Clone(x)
			for i := range y {
				y[i] -= total(x) / float32(len(x))
			}
			return tensor.Vector(y...), nil
		},
	} {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				model := &fake{compute: func(x *tensor.Tensor) (*tensor.Tensor, error) { return compute(tensor.Flat[float32](x)) }}
				b, log := newBatcher(t, model, batching.Options{MaxBatchSize: 4})
				copies := slices.Repeat(rows(1), 200) // These prove nothing about rows that differ.
				for _, inputs := range [][]*tensor.Tensor{copies, rows(5), rows(5)} {
					model.takeRows()
					assertAsAlone(t, model, inputs, burst(t, b, inputs...))
				}
				assert.Equal(t, []int{1, 1, 1, 1, 1}, model.takeRows())
				assert.Equal(t, 1, strings.Count(log.String(), "will not be batched"))

				b, _ = newBatcher(t, model, batching.Options{MaxBatchSize: 2, SplitLargeRequests: true})
				large := slices.Repeat([]*tensor.Tensor{tensor.Vector[float32](1, 2, 3, 4)}, 40)
				assertAsAlone(t, model, large, burst(t, b, large...))
			})
		})
	}
}

func TestSignaturesThatAreNeverBatched(t *testing.T) {
	for reason, model := range map[string]*fake{
		"changes variables":  {changesState: true},
		"no open first axis": {input: tensor.Partial(1)},
		"may depend":         {input: tensor.Partial(-1), output: tensor.Partial(-1, -1)},
	} {
		synctest.Test(t, func(t *testing.T) {
			model.compute = double
			b, log := newBatcher(t, model, batching.Options{})
			burst(t, b, rows(3)...)
			assert.Equal(t, []int{1, 1, 1}, model.takeRows())
			assert.Contains(t, log.String(), reason)
		})
	}
}

func TestACancelledRequestLeavesTheQueue(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		model := &fake{compute: double}
		b, _ := newBatcher(t, model, batching.Options{MaxBatchSize: 1, MaxQueuedBatches: 1})
		ctx, cancel := context.WithCancel(t.Context())
		begin := time.Now()
		start(t.Context(), b, tensor.Vector[float32](1))
		leaver := start(ctx, b, tensor.Vector[float32](1, 2))
		assert.ErrorIs(t, (<-start(t.Context(), b, tensor.Vector[float32](1))).err, status.ResourceExhausted)
		cancel()
		assert.ErrorIs(t, (<-leaver).err, status.Cancelled)
		assert.Zero(t, time.Since(begin))
		assert.NoError(t, (<-start(t.Context(), b, tensor.Vector[float32](1, 2, 3))).err)
		assert.Equal(t, []int{1, 3}, model.takeRows())
	})
}

func TestABatchRunsUntilItsLastCallerLeaves(t *testing.T) {
	for _, everyoneLeaves := range []bool{false, true} {
		synctest.Test(t, func(t *testing.T) {
			b, _ := trusted(t, batching.Options{})
			early, cancel := context.WithTimeout(t.Context(), callTime*3/2)
			defer cancel()
			other := t.Context()
			if everyoneLeaves {
				other = early
			}
			begin := time.Now()
			start(t.Context(), b, tensor.Vector[float32](1))
			leaver := start(early, b, tensor.Vector[float32](2))
			companion := start(other, b, tensor.Vector[float32](3))
			assert.ErrorIs(t, (<-leaver).err, status.DeadlineExceeded)
			assert.Equal(t, callTime*3/2, time.Since(begin))

			assert.Equal(t, everyoneLeaves, (<-companion).err != nil)
			synctest.Wait()
			begin = time.Now()
			burst(t, b, rows(1)...)
			assert.Equal(t, callTime, time.Since(begin), "the core is free")
		})
	}
}

func TestARequestThatWouldWaitTooLongIsRefused(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		b, _ := newBatcher(t, &fake{compute: double, takes: time.Second}, batching.Options{MaxQueueDelay: 2500 * time.Millisecond})
		burst(t, b, rows(1)...)
		var codes []status.Code
		for _, r := range burst(t, b, rows(5)...) {
			codes = append(codes, status.CodeOf(r.err))
		}
		assert.Equal(t, []status.Code{status.OK, status.OK, status.OK, status.OK, status.ResourceExhausted}, codes)
	})
}

func TestBadOptions(t *testing.T) {
	for _, options := range []batching.Options{
		{MaxBatchSize: -1}, {Timeout: -1}, {AllowedBatchSizes: []int{4, 2}}, {AllowedBatchSizes: []int{2, 4}, MaxBatchSize: 8},
	} {
		_, err := batching.New(new(fake), options)
		assert.ErrorIs(t, err, status.InvalidArgument)
	}
}
