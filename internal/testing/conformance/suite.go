package conformance

import (
	"archive/zip"
	"bytes"
	"encoding/json"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/kfrt/kfrt/status"
	"github.com/kfrt/kfrt/tensor"
)

// Tensors are the inputs or outputs of a call, by name.
type Tensors = map[string]*tensor.Tensor

// Case is one call of one model, and TensorFlow's answer.
type Case struct {
	Name string
	// Model is the name in FS of a GraphDef or a SavedModel.
	Model string
	FS    fs.FS `json:"-"`
	// Signature and Tags are empty for a GraphDef.
	Signature string
	Tags      []string
	// Outputs names what to fetch.
	Outputs []string

	InputsFile string `json:"inputs"`
	WantFile   string `json:"want"`
	Tolerance
	// Error is the name of the status code that the call must fail with, if it must.
	Error string
}

// A Runner loads a case's model afresh, and calls it once.
type Runner func(t *testing.T, c Case, inputs Tensors) (Tensors, error)

// Folder returns the folder of the suites of one kind: "ops", "flow", "saved" or "faults".
func Folder(kind string) string {
	if folder := os.Getenv("KFRT_CASES"); folder != "" {
		return filepath.Join(folder, kind)
	}
	// A test starts in its package's folder, somewhere below the module's root.
	root, _ := os.Getwd()
	for ; root != filepath.Dir(root); root = filepath.Dir(root) {
		if _, err := os.Stat(filepath.Join(root, "testdata", "cases")); err == nil {
			break
		}
	}
	return filepath.Join(root, "testdata", "cases", kind)
}

// Suites lists the paths of the suites of one kind. It skips the test if KFRT_CASES has none.
func Suites(t testing.TB, kind string) []string {
	t.Helper()
	paths, err := filepath.Glob(filepath.Join(Folder(kind), "*.zip"))
	require.NoError(t, err)
	if len(paths) == 0 && os.Getenv("KFRT_CASES") != "" {
		t.Skipf("%s holds no suites", Folder(kind))
	}
	require.NotEmpty(t, paths, "%s holds no suites", Folder(kind))
	return paths
}

// Read returns the cases of the suite at path.
func Read(t testing.TB, path string) []Case {
	t.Helper()
	data, err := os.ReadFile(path)
	require.NoError(t, err)
	archive, err := zip.NewReader(bytes.NewReader(data), int64(len(data)))
	require.NoError(t, err)
	list, err := fs.ReadFile(archive, "cases.json")
	require.NoError(t, err)
	var suite struct{ Cases []Case }
	require.NoError(t, json.Unmarshal(list, &suite))
	require.NotEmpty(t, suite.Cases)
	for i := range suite.Cases {
		suite.Cases[i].FS = archive
	}
	return suite.Cases
}

// Run checks every case of the suites at paths with each of the runners, in subtests named SUITE/CASE.
// Suites run in parallel.
func Run(t *testing.T, paths []string, runners ...Runner) {
	t.Helper()
	for _, path := range paths {
		t.Run(suiteName(path), func(t *testing.T) {
			t.Parallel()
			for _, c := range Read(t, path) {
				t.Run(c.Name, func(t *testing.T) { c.Check(t, runners...) })
			}
		})
	}
}

func suiteName(path string) string { return strings.TrimSuffix(filepath.Base(path), ".zip") }

// Inputs reads the case's inputs.
func (c Case) Inputs(t testing.TB) Tensors { return c.arrays(t, c.InputsFile) }

func (c Case) arrays(t testing.TB, name string) Tensors {
	t.Helper()
	data, err := fs.ReadFile(c.FS, name)
	require.NoError(t, err)
	arrays, err := tensor.ReadNPZ(bytes.NewReader(data), int64(len(data)))
	require.NoError(t, err)
	return arrays
}

// Check fails the test unless each runner gives TensorFlow's answer and leaves its inputs as they were.
func (c Case) Check(t *testing.T, runners ...Runner) {
	t.Helper()
	original := c.Inputs(t)
	inputs := make(Tensors, len(original))
	for name, input := range original {
		inputs[name] = input.Clone()
	}
	var want Tensors
	if c.Error == "" {
		want = c.arrays(t, c.WantFile)
	}
	for _, run := range runners {
		got, err := run(t, c, inputs)
		if c.Error == "" {
			require.NoError(t, err)
		} else {
			require.Equal(t, c.Error, status.CodeOf(err).String(), "the status code of: %v", err)
		}
		for name := range want {
			require.NoError(t, Compare(got[name], want[name], c.Tolerance), "output %q", name)
		}
		for name := range original {
			require.NoError(t, Compare(inputs[name], original[name], Tolerance{}), "input %q was written to", name)
		}
	}
}
