package modelfile

import (
	"io/fs"
	"os"
	"path"
	"path/filepath"

	"github.com/kfrt/kfrt/internal/frontend"
	"github.com/kfrt/kfrt/status"
)

// folderOf returns the folder around a model's file.
func folderOf(file frontend.Location) (fs.FS, error) {
	if file.FS != nil {
		return fs.Sub(file.FS, path.Dir(path.Clean(file.Name)))
	}
	named, err := filepath.Abs(file.Name)
	if err != nil {
		return nil, err
	}
	folder, err := filepath.EvalSymlinks(filepath.Dir(named))
	if err != nil {
		return nil, err
	}
	target, err := filepath.EvalSymlinks(named)
	return diskFolder{path: folder, besideTarget: filepath.Dir(target)}, err
}

// diskFolder is a folder whose links may not lead out of it. If the model's file is a link itself, as in Hugging
// Face's cache, they may also lead to the files beside its target.
type diskFolder struct{ path, besideTarget string }

func (d diskFolder) Open(name string) (fs.File, error) {
	if !fs.ValidPath(name) {
		return nil, &fs.PathError{Op: "open", Path: name, Err: fs.ErrInvalid}
	}
	target, err := filepath.EvalSymlinks(filepath.Join(d.path, filepath.FromSlash(name)))
	if err != nil {
		return nil, err
	}
	root := d.path
	if filepath.Dir(target) == d.besideTarget {
		root = d.besideTarget
	}
	inside, err := filepath.Rel(root, target)
	if err != nil || !filepath.IsLocal(inside) {
		return nil, status.Errorf(status.PermissionDenied, "%q is a link that leads out of the model's folder; copy the folder with cp -RL", name)
	}
	// A pipe or a device could block, or never end.
	if info, err := os.Stat(target); err == nil && !info.Mode().IsRegular() && !info.IsDir() {
		return nil, status.Errorf(status.InvalidArgument, "%q is not a regular file", name)
	}
	file, err := os.OpenInRoot(root, inside)
	if err != nil {
		return nil, err
	}
	return file, nil
}
