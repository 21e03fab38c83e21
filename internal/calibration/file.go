package calibration

import (
	"encoding/json"
	"io"
	"os"

	"github.com/kfrt/kfrt/status"
)

const (
	format  = "kfrt calibration"
	version = 1
	// maxFileBytes is room for far more layers than any model has.
	maxFileBytes = 64 << 20
)

// File is a stored calibration. docs/precision.md describes it, and every later kfrt must read it.
type File struct {
	// Model is the fingerprint of the model's files.
	Model  string  `json:"model"`
	Layers []Layer `json:"layers"`
}

type header struct {
	Format  string `json:"format"`
	Version int    `json:"version"`
}

// Encode returns the file's bytes.
func (f *File) Encode() ([]byte, error) {
	data, err := json.MarshalIndent(struct {
		header
		*File
	}{header{format, version}, f}, "", " ")
	return append(data, '\n'), err
}

// ReadFile reads and checks a file. Errors name it.
func ReadFile(path string) (*File, error) {
	f, err := readFile(path)
	return f, status.Annotate(err, "calibration %q", path)
}

func readFile(path string) (*File, error) {
	file, err := os.Open(path)
	if err != nil {
		return nil, err
	}
	defer file.Close()
	data, err := io.ReadAll(io.LimitReader(file, maxFileBytes))
	if err != nil {
		return nil, err
	}
	return decode(data)
}

func decode(data []byte) (*File, error) {
	var h header
	err := json.Unmarshal(data, &h)
	switch {
	case err != nil:
		return nil, status.Errorf(status.InvalidArgument, "the file is damaged, or is not from kfrt calibrate: %w", err)
	case h.Format != format:
		return nil, status.Errorf(status.InvalidArgument, "the file is not from kfrt calibrate")
	case h.Version != version:
		return nil, status.Errorf(status.Unimplemented, "the file has version %d, and this kfrt reads version %d", h.Version, version)
	}
	f := new(File)
	if err := json.Unmarshal(data, f); err != nil {
		return nil, status.Errorf(status.InvalidArgument, "the file is damaged: %w", err)
	}
	for _, layer := range f.Layers {
		if layer.Input != nil && !layer.Input.IsValid() {
			return nil, status.Errorf(status.InvalidArgument, "the range of layer %q must hold 0, but is [%v, %v]", layer.Name, layer.Input.Low, layer.Input.High)
		}
	}
	return f, nil
}
