package savedmodel

import (
	"errors"
	"io"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"strconv"
	"strings"

	"github.com/kfrt/kfrt/status"
)

// maxProtoBytes is protobuf's own limit, and so TensorFlow's. It also bounds a checkpoint's index.
const maxProtoBytes = 1<<31 - 1

// locate finds the file that holds the graph of the model at name.
func locate(fsys fs.FS, name string) (string, error) {
	info, err := fs.Stat(fsys, name)
	if errors.Is(err, fs.ErrNotExist) {
		if exists(fsys, name+".index") {
			return "", checkpointFormat.refuse()
		}
		return "", status.Errorf(status.NotFound, "no such file or folder")
	}
	if err != nil {
		return "", err
	}
	if isCompanion(path.Base(name)) {
		return "", status.Errorf(status.InvalidArgument, "this file only accompanies a SavedModel: name the folder that holds it")
	}
	if !info.IsDir() {
		return name, nil
	}
	if file, ok := savedModelFile(fsys, name); ok {
		return file, nil
	}
	entries, err := fs.ReadDir(fsys, name)
	if err != nil {
		return "", err
	}
	newest, newestFile := int64(-1), ""
	for _, entry := range entries {
		if version, err := strconv.ParseInt(entry.Name(), 10, 64); err == nil && version > newest {
			if file, ok := savedModelFile(fsys, path.Join(name, entry.Name())); ok {
				newest, newestFile = version, file
			}
		}
	}
	if newestFile == "" {
		return "", explainFolder(fsys, name, entries)
	}
	return newestFile, nil
}

func savedModelFile(fsys fs.FS, folder string) (string, bool) {
	for _, name := range []string{"saved_model.pb", "saved_model.pbtxt"} {
		if file := path.Join(folder, name); exists(fsys, file) {
			return file, true
		}
	}
	return "", false
}

// isCompanion reports whether a file is one of those beside saved_model.pb that hold no graph.
func isCompanion(name string) bool { return name == "fingerprint.pb" || name == "keras_metadata.pb" }

func exists(fsys fs.FS, name string) bool {
	_, err := fs.Stat(fsys, name)
	return err == nil
}

// explainFolder says what a folder holds in place of a SavedModel.
func explainFolder(fsys fs.FS, folder string, entries []fs.DirEntry) error {
	const missing = "the folder has no saved_model.pb"
	for _, entry := range entries {
		_, isModel := savedModelFile(fsys, path.Join(folder, entry.Name()))
		if isModel || path.Ext(entry.Name()) == ".pb" && !isCompanion(entry.Name()) {
			return status.Errorf(status.NotFound, "%s; did you mean %q inside it?", missing, entry.Name())
		}
	}
	for _, entry := range entries {
		for _, format := range foreignFormats {
			if strings.HasSuffix(entry.Name(), format.extension) {
				return status.Annotate(format.refuse(), "%s, but has %q", missing, entry.Name())
			}
		}
	}
	return status.Errorf(status.NotFound, "%s, nor numbered versions that do", missing)
}

// confinedFS is a folder on disk whose symbolic links may not lead out of it.
// Unlike an [os.Root], it needs no closing.
type confinedFS string

func (c confinedFS) Open(name string) (fs.File, error) {
	if _, err := c.Stat(name); err != nil {
		return nil, err
	}
	file, err := os.OpenInRoot(string(c), filepath.FromSlash(name))
	if err != nil {
		return nil, err
	}
	return file, nil
}

// Stat also refuses pipes and devices, which could block or never end.
func (c confinedFS) Stat(name string) (fs.FileInfo, error) {
	if _, err := fs.Stat(os.DirFS(string(c)), name); err != nil {
		return nil, err
	}
	root, err := os.OpenRoot(string(c))
	if err != nil {
		return nil, err
	}
	defer root.Close()
	info, err := root.Stat(filepath.FromSlash(name))
	if err != nil {
		return nil, status.Errorf(status.PermissionDenied,
			"%q is a link that is absolute or leads out of the model's folder; copy the folder with cp -RL, or allow links to be followed", name)
	}
	if !info.IsDir() && !info.Mode().IsRegular() {
		return nil, errNotRegular(name)
	}
	return info, nil
}

func errNotRegular(name string) error {
	return status.Errorf(status.InvalidArgument, "%q is not a regular file", name)
}

// openRegular opens a file and returns its size.
func openRegular(fsys fs.FS, name string) (fs.File, int64, error) {
	info, err := fs.Stat(fsys, name)
	if errors.Is(err, fs.ErrNotExist) {
		return nil, 0, status.Errorf(status.NotFound, "%q is missing: %w", name, fs.ErrNotExist)
	}
	if err != nil {
		return nil, 0, err
	}
	if !info.Mode().IsRegular() {
		return nil, 0, errNotRegular(name)
	}
	file, err := fsys.Open(name)
	return file, info.Size(), err
}

// readWhole reads a file of at most maxProtoBytes.
func readWhole(file io.Reader, size int64, name string) ([]byte, error) {
	if size < 0 || size > maxProtoBytes {
		return nil, status.Errorf(status.ResourceExhausted, "%q has %d bytes; the limit is %d", name, size, maxProtoBytes)
	}
	data := make([]byte, size)
	if _, err := io.ReadFull(file, data); err != nil {
		return nil, status.Errorf(status.DataLoss, "reading %q: %w", name, err)
	}
	return data, nil
}

// readModelFile reads the file that should hold a graph, unless its start shows it to be another kind.
func readModelFile(fsys fs.FS, name string) ([]byte, error) {
	file, size, err := openRegular(fsys, name)
	if err != nil {
		return nil, err
	}
	defer file.Close()
	start, err := readWhole(file, min(size, sniffBytes), name)
	if err != nil {
		return nil, err
	}
	if err := refuseForeign(name, start); err != nil {
		return nil, err
	}
	return readWhole(io.MultiReader(strings.NewReader(string(start)), file), size, name)
}
