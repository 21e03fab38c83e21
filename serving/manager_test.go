package serving_test

import (
	"cmp"
	"context"
	"fmt"
	"log"
	"log/slog"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"go.uber.org/goleak"

	"github.com/kfrt/kfrt"
	"github.com/kfrt/kfrt/serving"
	"github.com/kfrt/kfrt/serving/internal/testmodel"
	"github.com/kfrt/kfrt/status"
	"github.com/kfrt/kfrt/tensor"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

func Example() {
	manager, err := serving.NewManager(serving.Options{Logger: slog.New(slog.DiscardHandler)})
	if err != nil {
		log.Fatal(err)
	}
	defer manager.Close()
	ctx := context.Background()
	_ = manager.Configure([]serving.Model{{Name: "digits", BasePath: "../examples/digits/model"}})
	_ = manager.Sync(ctx)

	version, _ := manager.Acquire(serving.Spec{Name: "digits"})
	defer version.Release()
	image, _ := tensor.New(tensor.Float32, 1, 8, 8, 1)
	outputs, _ := version.Run(ctx, "", kfrt.Inputs{"image": image})
	fmt.Println(version.Number(), outputs["probabilities"].Shape())
	// Output: 1 [1,10]
}

var latest = serving.Spec{Name: "m"}

// newManager serves the model under the name "m". It does not poll unless the options say so.
func newManager(t *testing.T, options serving.Options, model serving.Model) *serving.Manager {
	options.PollInterval = cmp.Or(options.PollInterval, -1)
	options.Logger = slog.New(slog.DiscardHandler)
	manager, err := serving.NewManager(options)
	require.NoError(t, err)
	t.Cleanup(func() { assert.NoError(t, manager.Close()) })
	model.Name = latest.Name
	require.NoError(t, manager.Configure([]serving.Model{model}))
	return manager
}

func eventually(t *testing.T, condition func() bool) {
	t.Helper()
	require.Eventually(t, condition, time.Minute, 2*time.Millisecond)
}

// adders returns a base path whose version n adds n.
func adders(t *testing.T, count int) string {
	base := t.TempDir()
	for n := 1; n <= count; n++ {
		testmodel.Write(t, base, n, testmodel.Adder(n))
	}
	return base
}

func row(x float32) kfrt.Inputs {
	t, _ := tensor.FromSlice([]float32{x, x}, 1, 2)
	return kfrt.Inputs{"x": t}
}

// added returns what the version that spec picks adds, or -1 after an error.
func added(t *testing.T, manager *serving.Manager, spec serving.Spec) int {
	version, err := manager.Acquire(spec)
	if !assert.NoError(t, err) {
		return -1
	}
	defer version.Release()
	outputs, err := version.Run(t.Context(), "", row(0))
	if !assert.NoError(t, err) {
		return -1
	}
	return int(tensor.Flat[float32](outputs["y"])[0])
}

func statusOf(manager *serving.Manager, number int64) serving.VersionStatus {
	statuses, err := manager.Status(serving.Spec{Name: latest.Name, Version: &number})
	if err != nil {
		return serving.VersionStatus{}
	}
	return statuses[0]
}

func available(manager *serving.Manager) (numbers []int64) {
	statuses, _ := manager.Status(latest)
	for _, described := range statuses {
		if described.State == serving.Available {
			numbers = append(numbers, described.Version)
		}
	}
	return numbers
}

func TestPolicies(t *testing.T) {
	model := serving.Model{Name: latest.Name, BasePath: adders(t, 4)}
	manager := newManager(t, serving.Options{}, model)
	for _, c := range []struct {
		policy serving.Policy
		want   []int64
	}{
		{serving.Policy{}, []int64{4}},
		{serving.Latest(2), []int64{4, 3}},
		{serving.All(), []int64{4, 3, 2, 1}},
		{serving.Specific(1, 3, 9), []int64{3, 1}},
	} {
		model.Policy = c.policy
		require.NoError(t, manager.Configure([]serving.Model{model}))
		require.NoError(t, manager.Sync(t.Context()))
		assert.Equal(t, c.want, available(manager))
		assert.EqualValues(t, c.want[0], added(t, manager, latest))
	}
	_, err := manager.Acquire(serving.Spec{Name: latest.Name, Version: new(int64(2))})
	assert.ErrorIs(t, err, status.NotFound)

	require.NoError(t, manager.Configure(nil))
	require.NoError(t, manager.Sync(t.Context()))
	assert.Empty(t, available(manager))
	assert.Empty(t, manager.Names())
}

func TestLabels(t *testing.T) {
	model := serving.Model{Name: latest.Name, BasePath: adders(t, 2), Policy: serving.All()}
	manager := newManager(t, serving.Options{}, model)
	require.NoError(t, manager.Sync(t.Context()))
	label := func(number int64) error {
		model.Labels = map[string]int64{"stable": number}
		return manager.Configure([]serving.Model{model})
	}
	stable := serving.Spec{Name: latest.Name, Label: "stable"}
	require.NoError(t, label(1))
	assert.ErrorIs(t, label(3), status.FailedPrecondition)
	assert.Equal(t, 1, added(t, manager, stable))
	require.NoError(t, label(2))
	assert.Equal(t, 2, added(t, manager, stable))
	_, err := manager.Acquire(serving.Spec{Name: latest.Name, Label: "canary"})
	assert.ErrorIs(t, err, status.InvalidArgument)

	manager = newManager(t, serving.Options{AllowUnavailableLabels: true}, model)
	require.NoError(t, manager.Sync(t.Context()))
	assert.Equal(t, 2, added(t, manager, stable))
	assert.ErrorIs(t, label(3), status.FailedPrecondition, "only a new label may name a version that is not there")
}

func TestBadConfigurationsChangeNothing(t *testing.T) {
	good := serving.Model{Name: latest.Name, BasePath: adders(t, 1)}
	manager := newManager(t, serving.Options{}, good)
	for _, models := range [][]serving.Model{
		{good, good},
		{{BasePath: "folder"}},
		{{Name: "a"}},
		{{Name: "a", BasePath: "gs://bucket/a"}},
		{{Name: "a", BasePath: "folder", Policy: serving.Specific()}},
	} {
		assert.ErrorIs(t, manager.Configure(models), status.InvalidArgument, "%v", models)
		assert.Equal(t, []string{latest.Name}, manager.Names())
	}
}

func TestSwapsDropNoRequest(t *testing.T) {
	base := adders(t, 1)
	manager := newManager(t, serving.Options{PollInterval: time.Millisecond, EnableBatching: true}, serving.Model{BasePath: base})
	require.NoError(t, manager.Sync(t.Context()))
	const last = 6
	var clients sync.WaitGroup
	for range 4 {
		clients.Go(func() {
			for seen := 1; seen < last; time.Sleep(time.Millisecond) {
				now := added(t, manager, latest)
				if !assert.GreaterOrEqual(t, now, seen) {
					return
				}
				seen = now
			}
		})
	}
	for n := 2; n <= last; n++ {
		testmodel.Write(t, base, n, testmodel.Adder(n))
		eventually(t, func() bool { return statusOf(manager, int64(n-1)).State == serving.Ended })
	}
	clients.Wait()
}

func TestAVersionStaysUntilItIsReleased(t *testing.T) {
	base := adders(t, 1)
	manager := newManager(t, serving.Options{}, serving.Model{BasePath: base})
	require.NoError(t, manager.Sync(t.Context()))
	old, err := manager.Acquire(latest)
	require.NoError(t, err)
	testmodel.Write(t, base, 2, testmodel.Adder(2))
	assert.NoError(t, manager.Sync(t.Context()))
	assert.Equal(t, serving.Unloading, statusOf(manager, 1).State)
	_, err = old.Run(t.Context(), "", row(0))
	assert.NoError(t, err)
	old.Release()
	eventually(t, func() bool { return statusOf(manager, 1).State == serving.Ended })
}

func TestAHalfCopiedVersionIsPassedOverUntilItIsWhole(t *testing.T) {
	base := adders(t, 1)
	whole := testmodel.Adder(2)
	testmodel.Write(t, base, 2, whole[:len(whole)/2])
	manager := newManager(t, serving.Options{PollInterval: time.Millisecond}, serving.Model{BasePath: base})
	require.NoError(t, manager.Sync(t.Context()))
	assert.Equal(t, 1, added(t, manager, latest))
	assert.Equal(t, serving.Ended, statusOf(manager, 2).State)
	assert.ErrorContains(t, statusOf(manager, 2).Err, testmodel.File)

	require.NoError(t, os.WriteFile(filepath.Join(base, "2", testmodel.File), []byte(whole), 0o600))
	eventually(t, func() bool { return slices.Equal(available(manager), []int64{2}) })
	assert.NoError(t, statusOf(manager, 2).Err)
}

func TestAVersionWhoseFilesChangeWhileItLoadsTakesNoTraffic(t *testing.T) {
	var asset []byte
	load := func(path string, options ...kfrt.Option) (*kfrt.Model, error) {
		asset = append(asset, 'a')
		assert.NoError(t, os.WriteFile(filepath.Join(path, "vocabulary"), asset, 0o600))
		return kfrt.Load(path, options...)
	}
	manager := newManager(t, serving.Options{Load: load}, serving.Model{BasePath: adders(t, 1)})
	assert.ErrorContains(t, manager.Sync(t.Context()), "changed while they were read")
	assert.False(t, manager.Ready())
}

func TestRetriesAreCounted(t *testing.T) {
	var attempts atomic.Int32
	load := func(string, ...kfrt.Option) (*kfrt.Model, error) {
		attempts.Add(1)
		return nil, status.Errorf(status.Unavailable, "the disk is away")
	}
	manager := newManager(t, serving.Options{Load: load, MaxLoadRetries: 2, RetryInterval: -1}, serving.Model{BasePath: adders(t, 1)})
	for range 5 {
		assert.ErrorIs(t, manager.Sync(t.Context()), status.Unavailable)
	}
	assert.EqualValues(t, 3, attempts.Load())
}

func TestTheOldVersionServesWhileTheNewOneLoads(t *testing.T) {
	base := adders(t, 1)
	proceed := make(chan struct{})
	load := func(path string, options ...kfrt.Option) (*kfrt.Model, error) {
		if filepath.Base(path) == "2" {
			<-proceed
		}
		return kfrt.Load(path, options...)
	}
	manager := newManager(t, serving.Options{Load: load, PollInterval: time.Millisecond}, serving.Model{BasePath: base})
	defer close(proceed)
	require.NoError(t, manager.Sync(t.Context()))
	testmodel.Write(t, base, 2, testmodel.Adder(2))
	eventually(t, func() bool { return statusOf(manager, 2).State == serving.Loading })
	assert.Equal(t, 1, added(t, manager, latest))
}

func TestVanishedFilesLeaveTheVersionServing(t *testing.T) {
	base := adders(t, 1)
	manager := newManager(t, serving.Options{}, serving.Model{BasePath: base})
	require.NoError(t, manager.Sync(t.Context()))
	require.NoError(t, os.RemoveAll(base))
	assert.ErrorIs(t, manager.Sync(t.Context()), status.NotFound)
	assert.Equal(t, 1, added(t, manager, latest))
	assert.True(t, manager.Ready())
}

func TestSyncReloadsAModelWithoutVersions(t *testing.T) {
	folder := filepath.Join(adders(t, 1), "1")
	manager := newManager(t, serving.Options{}, serving.Model{BasePath: folder})
	for n := 2; n < 5; n++ {
		require.NoError(t, os.WriteFile(filepath.Join(folder, testmodel.File), []byte(testmodel.Adder(n)), 0o600))
		require.NoError(t, manager.Sync(t.Context()))
		assert.Equal(t, n, added(t, manager, latest))
	}
}

func TestOutputsCanBeChosen(t *testing.T) {
	manager := newManager(t, serving.Options{}, serving.Model{BasePath: testmodel.Base(t, testmodel.Signatures())})
	require.NoError(t, manager.Sync(t.Context()))
	version, err := manager.Acquire(latest)
	require.NoError(t, err)
	defer version.Release()
	inputs := row(1)
	inputs["word"] = tensor.Vector("a")
	outputs, err := version.Run(t.Context(), "words", inputs, "y", "text")
	require.NoError(t, err)
	assert.ElementsMatch(t, []string{"y", "text"}, slices.Collect(maps.Keys(outputs)))
	assert.Equal(t, []float32{2, 2}, tensor.Flat[float32](outputs["y"]))
	for _, names := range [][]string{{"z"}, {"y", "y"}} {
		_, err = version.Run(t.Context(), "words", inputs, names...)
		assert.ErrorIs(t, err, status.InvalidArgument)
	}
	_, err = version.Run(t.Context(), "", inputs)
	assert.ErrorContains(t, err, `no input "word"`)
}

func TestPerModelBatchingParameters(t *testing.T) {
	base := t.TempDir()
	testmodel.Write(t, base, 1, testmodel.Adder(1), "batching_params.pbtxt", "max_batch_size { value: 2 }")
	manager := newManager(t, serving.Options{EnableBatching: true, PerModelBatching: true}, serving.Model{BasePath: base})
	require.NoError(t, manager.Sync(t.Context()))
	version, err := manager.Acquire(latest)
	require.NoError(t, err)
	defer version.Release()
	rows, _ := tensor.New(tensor.Float32, 3, 2)
	_, err = version.Run(t.Context(), "", kfrt.Inputs{"x": rows})
	assert.ErrorContains(t, err, "the largest batch size is 2")
}
