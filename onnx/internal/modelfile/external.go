package modelfile

import (
	"errors"
	"io"
	"io/fs"
	"path"
	"strconv"
	"strings"

	"github.com/kfrt/kfrt/internal/aligned"
	"github.com/kfrt/kfrt/onnx/internal/onnxpb"
	"github.com/kfrt/kfrt/status"
)

// externalPlace is where a tensor's bytes lie.
type externalPlace struct {
	name   string
	offset int64
}

func isExternal(message *onnxpb.Tensor) bool { return message.GetDataLocation() == 1 }

// locateExternal reads the place of a tensor that must take size bytes.
func locateExternal(message *onnxpb.Tensor, size int) (place externalPlace, err error) {
	for _, entry := range message.GetExternalData() {
		text := entry.GetValue()
		number, notNumber := strconv.ParseInt(text, 10, 64)
		switch key := entry.GetKey(); {
		case key == "location":
			place.name = path.Clean(strings.ReplaceAll(text, `\`, "/"))
		case key != "offset" && key != "length":
		case notNumber != nil || number < 0:
			return place, status.Errorf(status.InvalidArgument, "the %s of the external data cannot be %q", key, text)
		case key == "offset":
			place.offset = number
		case number != int64(size) && number != 0:
			return place, status.Errorf(status.DataLoss, "the external data has %d bytes, but the shape needs %d", number, size)
		}
	}
	if place.name == "" {
		return place, status.Errorf(status.InvalidArgument, "the external data names no file")
	}
	if !fs.ValidPath(place.name) {
		return place, status.Errorf(status.PermissionDenied, "the external data is in %q, outside the model's folder", place.name)
	}
	return place, nil
}

// readExternal returns the size bytes of a tensor that lies in another file.
func (d *Decoder) readExternal(message *onnxpb.Tensor, size int) ([]byte, error) {
	place, err := locateExternal(message, size)
	if err != nil {
		return nil, err
	}
	file, err := d.folder.Open(place.name)
	if errors.Is(err, fs.ErrNotExist) {
		return nil, status.Errorf(status.NotFound, "the external data %q is missing; it belongs beside the model: %w", place.name, fs.ErrNotExist)
	} else if err != nil {
		return nil, err
	}
	defer file.Close()
	info, err := file.Stat()
	switch {
	case err != nil:
		return nil, err
	case !info.Mode().IsRegular():
		return nil, status.Errorf(status.InvalidArgument, "the external data %q is not a regular file", place.name)
	case int64(size) > info.Size()-place.offset:
		return nil, status.Errorf(status.DataLoss, "the external data %q is cut short, or is a Git LFS pointer: it has %d bytes, but %d are wanted from %d on",
			place.name, info.Size(), size, place.offset)
	}
	// Any number of tensors can name the same bytes, so what is read beyond the file's size counts as expansion.
	before := max(d.externalBytes[place.name], info.Size())
	d.externalBytes[place.name] += int64(size)
	if err := d.expand(d.externalBytes[place.name] - before); err != nil {
		return nil, err
	}
	if seeker, ok := file.(io.Seeker); ok {
		_, err = seeker.Seek(place.offset, io.SeekStart)
	} else {
		_, err = io.CopyN(io.Discard, file, place.offset)
	}
	data := aligned.Bytes(size)
	if err == nil {
		_, err = io.ReadFull(file, data)
	}
	if err != nil {
		return nil, status.Errorf(status.DataLoss, "reading the external data %q: %w", place.name, err)
	}
	return data, nil
}
