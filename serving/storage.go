package serving

import (
	"cmp"
	"fmt"
	"hash/fnv"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"

	"github.com/kfrt/kfrt/status"
)

// candidate is a version on disk.
type candidate struct {
	number int64
	path   string
	// isNumbered is false for a base path that is itself the model.
	isNumbered bool
}

// The platforms, under the Open Inference Protocol's names.
const (
	platformSavedModel = "tensorflow_savedmodel"
	platformGraphDef   = "tensorflow_graphdef"
	platformONNX       = "onnx_onnxv1"
)

// layouts are the ways in which a folder holds a model. kfrt.Load takes the folder, or the child where Triton has
// a name of its own for it.
var layouts = []struct {
	child, platform string
	loadsChild      bool
}{
	{"saved_model.pb", platformSavedModel, false},
	{"saved_model.pbtxt", platformSavedModel, false},
	{"model.onnx", platformONNX, false},
	{"model.savedmodel", platformSavedModel, true},
	{"model.graphdef", platformGraphDef, true},
}

// locate returns what to load for the file or folder at path. The platform is empty if it is not known to be a model.
func locate(path string) (modelPath, platform string) {
	if info, err := os.Stat(path); err == nil && !info.IsDir() {
		switch {
		case strings.HasPrefix(filepath.Base(path), "saved_model."):
			return filepath.Dir(path), platformSavedModel
		case strings.EqualFold(filepath.Ext(path), ".onnx"):
			return path, platformONNX
		}
		return path, platformGraphDef
	}
	for _, layout := range layouts {
		child := filepath.Join(path, layout.child)
		if _, err := os.Stat(child); err != nil {
			continue
		}
		if layout.loadsChild {
			return child, layout.platform
		}
		return path, layout.platform
	}
	return path, ""
}

// scan lists the versions at a base path, highest first. It is an error if there are none.
func scan(basePath string) ([]candidate, error) {
	if _, platform := locate(basePath); platform != "" {
		return []candidate{{number: 1, path: basePath}}, nil
	}
	entries, err := os.ReadDir(basePath)
	if err != nil {
		return nil, status.From(err)
	}
	var candidates []candidate
	for _, entry := range entries {
		number, err := strconv.ParseUint(entry.Name(), 10, 63)
		if err == nil && !entry.Type().IsRegular() {
			candidates = append(candidates, candidate{number: int64(number), path: filepath.Join(basePath, entry.Name()), isNumbered: true})
		}
	}
	if len(candidates) == 0 {
		return nil, status.Errorf(status.NotFound, "%q holds neither a model nor numbered versions of one", basePath)
	}
	slices.SortStableFunc(candidates, func(a, b candidate) int { return cmp.Compare(b.number, a.number) })
	return slices.CompactFunc(candidates, func(a, b candidate) bool { return a.number == b.number }), nil
}

// stamp changes when a file of a version is added, written or removed.
type stamp struct {
	hash uint64
	// lastWrite is in nanoseconds since 1970.
	lastWrite int64
}

func (c candidate) stamp() (s stamp) {
	hash := fnv.New64a()
	add := func(name string) {
		if info, err := os.Stat(filepath.Join(c.path, name)); err == nil {
			fmt.Fprintln(hash, name, info.Size(), info.Mode(), info.ModTime().UnixNano())
			s.lastWrite = max(s.lastWrite, info.ModTime().UnixNano())
		}
	}
	_ = fs.WalkDir(os.DirFS(c.path), ".", func(name string, _ fs.DirEntry, _ error) error {
		add(name) // What cannot be read is left out: loading will complain of it.
		return nil
	})
	s.hash = hash.Sum64()
	return s
}

// isFile is false of a pipe or a device, which could block or never end.
func isFile(path string) bool {
	info, err := os.Stat(path)
	return err == nil && info.Mode().IsRegular()
}
