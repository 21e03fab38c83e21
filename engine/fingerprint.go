package engine

import (
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"io"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"strings"

	"github.com/kfrt/kfrt/internal/frontend"
	"github.com/kfrt/kfrt/status"
)

// fingerprint returns a digest of the files that define a model. A checkpoint's index stands for its data, since
// it has a checksum of each tensor.
func fingerprint(location frontend.Location) (string, error) {
	fsys, name := location.FS, path.Clean(location.Name)
	if fsys == nil {
		absolute, err := filepath.Abs(location.Name)
		if err != nil {
			return "", err
		}
		fsys, name = os.DirFS(filepath.Dir(absolute)), filepath.Base(absolute)
	}
	digest := sha256.New()
	for _, file := range definingFiles(fsys, name) {
		if err := copyRegular(digest, fsys, file); err != nil {
			return "", status.Annotate(err, "taking the fingerprint of model %q", location.Name)
		}
	}
	return "sha256:" + hex.EncodeToString(digest.Sum(nil)), nil
}

// definingFiles lists those that may exist.
func definingFiles(fsys fs.FS, name string) []string {
	if strings.HasPrefix(path.Base(name), "saved_model.pb") {
		name = path.Dir(name)
	}
	if info, err := fs.Stat(fsys, name); err != nil || !info.IsDir() {
		return []string{name}
	}
	files := []string{path.Join(name, "saved_model.pb"), path.Join(name, "saved_model.pbtxt"), path.Join(name, "variables", "variables.index")}
	entries, _ := fs.ReadDir(fsys, name)
	for _, entry := range entries {
		if path.Ext(entry.Name()) == ".onnx" {
			files = append(files, path.Join(name, entry.Name()))
		}
	}
	return files
}

// copyRegular passes over a file that is missing, or that might never end.
func copyRegular(w io.Writer, fsys fs.FS, name string) error {
	info, err := fs.Stat(fsys, name)
	if errors.Is(err, fs.ErrNotExist) || err == nil && !info.Mode().IsRegular() {
		return nil
	}
	file, err := fsys.Open(name)
	if err != nil {
		return err
	}
	defer file.Close()
	_, err = io.Copy(w, file)
	return err
}
