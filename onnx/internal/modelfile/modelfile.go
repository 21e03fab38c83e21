// Package modelfile finds and parses an ONNX file, and decodes its tensors.
package modelfile

import (
	"bytes"
	"errors"
	"io"
	"io/fs"
	"os"
	"path"
	"slices"
	"strings"

	"google.golang.org/protobuf/encoding/protowire"
	"google.golang.org/protobuf/proto"

	"github.com/kfrt/kfrt/internal/frontend"
	"github.com/kfrt/kfrt/onnx/internal/onnxpb"
	"github.com/kfrt/kfrt/status"
)

const (
	// nameInFolder is the model of a folder.
	nameInFolder = "model.onnx"
	// maxFileBytes is protobuf's own limit. Larger models keep their weights in other files.
	maxFileBytes = 1<<31 - 1
	// maxMessageDepth lets graphs nest about a hundred deep.
	maxMessageDepth = 320
)

// File is a parsed model.
type File struct {
	*onnxpb.Model
	// Folder holds the model and its external data.
	Folder fs.FS
}

// Claims reports whether a location is named or starts like an ONNX file, or is a folder that holds one and no
// SavedModel.
func Claims(location frontend.Location) bool {
	info, err := stat(location)
	switch {
	case err == nil && info.IsDir():
		return exists(location.Child(nameInFolder)) && !exists(location.Child("saved_model.pb")) && !exists(location.Child("saved_model.pbtxt"))
	case strings.EqualFold(path.Ext(location.Name), ".onnx"):
		return true
	}
	return err == nil && info.Mode().IsRegular() && startsLikeModel(location)
}

// startsLikeModel looks for the version of the format, and then the tag of a field that can follow it. A SavedModel
// starts alike, but with version 1.
func startsLikeModel(location frontend.Location) bool {
	const oldestVersion, newestVersion = 3, 32
	file, err := open(location)
	if err != nil {
		return false
	}
	defer file.Close()
	var start [3]byte
	if _, err := io.ReadFull(file, start[:]); err != nil {
		return false
	}
	const producerName, graph, opsetImport = 2, 7, 8
	next, wireType := protowire.DecodeTag(uint64(start[2]))
	return uint64(start[0]) == protowire.EncodeTag(1, protowire.VarintType) && start[1] >= oldestVersion && start[1] <= newestVersion &&
		wireType == protowire.BytesType && slices.Contains([]protowire.Number{producerName, graph, opsetImport}, next)
}

// Read parses the model at a location that [Claims] accepts.
func Read(location frontend.Location) (*File, error) {
	if info, err := stat(location); err == nil && info.IsDir() {
		location = location.Child(nameInFolder)
	}
	data, err := readAll(location)
	if err != nil {
		return nil, err
	}
	model, err := parse(data)
	if err != nil {
		return nil, err
	}
	folder, err := folderOf(location)
	return &File{Model: model, Folder: folder}, err
}

func readAll(location frontend.Location) ([]byte, error) {
	info, err := stat(location)
	switch {
	case errors.Is(err, fs.ErrNotExist):
		return nil, status.Errorf(status.NotFound, "no such file or folder: %w", fs.ErrNotExist)
	case err != nil:
		return nil, err
	case !info.Mode().IsRegular():
		return nil, status.Errorf(status.InvalidArgument, "this is not a regular file")
	case info.Size() > maxFileBytes:
		return nil, status.Errorf(status.ResourceExhausted, "the file has %d bytes; the limit is %d", info.Size(), maxFileBytes)
	}
	file, err := open(location)
	if err != nil {
		return nil, err
	}
	defer file.Close()
	data := make([]byte, info.Size())
	if _, err := io.ReadFull(file, data); err != nil {
		return nil, status.Errorf(status.DataLoss, "reading the file: %w", err)
	}
	return data, nil
}

func parse(data []byte) (*onnxpb.Model, error) {
	model := new(onnxpb.Model)
	err := proto.UnmarshalOptions{DiscardUnknown: true, RecursionLimit: maxMessageDepth}.Unmarshal(data, model)
	if err == nil && model.GetGraph() != nil && len(model.GetOpsetImport()) > 0 {
		return model, nil
	}
	if err := refuseOtherKinds(data); err != nil {
		return nil, err
	}
	switch {
	case err != nil:
		return nil, status.Errorf(status.DataLoss, "the file is cut short, damaged, or no ONNX model: %w", err)
	case model.GetGraph() == nil:
		return nil, status.Errorf(status.DataLoss, "the file has no graph: it is cut short, damaged, or no ONNX model")
	}
	return nil, status.Errorf(status.DataLoss, "the file names no opset: it is cut short, damaged, or older than version 3 of the format")
}

// otherKinds are the files that people find under a model's name.
var otherKinds = []struct {
	offset      int
	magic, what string
}{
	{0, "version https://git-lfs.", "a Git LFS pointer, not the file itself: run `git lfs pull` in its repository"},
	{0, "<", "a web page, not the model: download the file itself"},
	{0, "PK\x03\x04", "a zip archive or a PyTorch checkpoint, not an ONNX model: unpack it, or export it with torch.onnx.export"},
	{0, "\x1f\x8b", "a gzip archive, not an ONNX model: unpack it"},
	{4, "ORTM", "in ONNX Runtime's own format (.ort): use the .onnx file that it was converted from"},
}

func refuseOtherKinds(data []byte) error {
	for _, kind := range otherKinds {
		if bytes.HasPrefix(data[min(kind.offset, len(data)):], []byte(kind.magic)) {
			return status.Errorf(status.InvalidArgument, "this is %s", kind.what)
		}
	}
	return nil
}

func stat(location frontend.Location) (fs.FileInfo, error) {
	if location.FS == nil {
		return os.Stat(location.Name)
	}
	return fs.Stat(location.FS, path.Clean(location.Name))
}

func exists(location frontend.Location) bool {
	_, err := stat(location)
	return err == nil
}

func open(location frontend.Location) (fs.File, error) {
	if location.FS == nil {
		return os.Open(location.Name)
	}
	return location.FS.Open(path.Clean(location.Name))
}
