package kfrt_test

import (
	"go/parser"
	"go/token"
	"io/fs"
	"os"
	"path"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

const module = "github.com/kfrt/kfrt"

// layers lists every package, from the top down. A package imports only from the rows below its own, but its
// tests may import anything. A name that ends in "/..." stands for a tree whose packages may import each other.
var layers = [][]string{
	{"cmd/...", "examples/...", "bench/...", "internal/gen/...", "internal/testing/badinput"},
	{"serving/..."},
	{"."},
	{"engine", "kernels", "onnx/...", "kerneltest", "libtensorflow"},
	{"passes", "executor", "internal/frontend/tensorflow", "kernels/*ops", "internal/testing/conformance"},
	{"passes/internal/portable", "passes/internal/lower", "passes/internal/fuse", "passes/internal/quantize", "kernels/toolkit"},
	{"passes/pattern", "kernels/internal/..."},
	{"passes/internal/rewrite", "internal/frontend"},
	{"internal/infer", "internal/fused", "internal/calibration", "savedmodel"},
	{"graph", "fallback", "internal/window", "internal/einsum", "internal/ranges"},
	{"internal/invoke"},
	{"opmeta", "hostctx", "interop"},
	{"async", "tensor", "internal/matrix", "internal/qmatrix", "internal/codec/..."},
	{"internal/simd", "internal/pages"},
	{"status", "tfpb", "internal/aligned", "internal/rawdata", "internal/simulate", "internal/float8", "internal/testing/guardpage"},
}

// walls lists what a tree must not import although it lies below.
var walls = []struct{ from, to, reason string }{
	{"engine", "kernels/...", "a host chooses which op families to link"},
	{"passes/...", "kernels/...", "kernels are reached through the registry"},
	{"executor", "kernels/...", "kernels are reached through the registry"},
	{"kernels/...", "passes/...", "a kernel knows no graph"},
	{"cmd/...", "internal/...", "the command uses only the exported API"},
	{"examples/...", "internal/...", "the examples use only the exported API"},
	{"serving/...", "internal/...", "serving uses only the exported API"},
}

func isIn(name, pattern string) bool {
	if tree, isTree := strings.CutSuffix(pattern, "/..."); isTree {
		return name == tree || strings.HasPrefix(name, tree+"/")
	}
	matches, _ := path.Match(pattern, name)
	return matches
}

// layerOf returns a package's row, and its entry there.
func layerOf(t *testing.T, name string) (int, string) {
	for row, patterns := range layers {
		if i := slices.IndexFunc(patterns, func(pattern string) bool { return isIn(name, pattern) }); i >= 0 {
			return row, patterns[i]
		}
	}
	require.Failf(t, "a package has no layer", "add %q to the table", name)
	return 0, ""
}

func TestImportsPointDownTheLayers(t *testing.T) {
	err := fs.WalkDir(os.DirFS("."), ".", func(file string, _ fs.DirEntry, err error) error {
		if err != nil || path.Ext(file) != ".go" || strings.HasSuffix(file, "_test.go") {
			return err
		}
		source, err := parser.ParseFile(token.NewFileSet(), file, nil, parser.ImportsOnly)
		if err != nil {
			return err
		}
		from := path.Dir(file)
		fromRow, fromEntry := layerOf(t, from)
		for _, spec := range source.Imports {
			rest, isOurs := strings.CutPrefix(strings.Trim(spec.Path.Value, `"`), module)
			if !isOurs {
				continue
			}
			to := path.Join(".", rest)
			toRow, toEntry := layerOf(t, to)
			isOneTree := toEntry == fromEntry && strings.HasSuffix(toEntry, "/...")
			assert.True(t, toRow > fromRow || isOneTree, "%s imports %s, which is not below it", file, to)
			for _, wall := range walls {
				assert.False(t, isIn(from, wall.from) && isIn(to, wall.to), "%s imports %s, but %s", file, to, wall.reason)
			}
		}
		return nil
	})
	require.NoError(t, err)
}
