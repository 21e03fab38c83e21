package tensor

import (
	"archive/zip"
	"errors"
	"io"
	"maps"
	"slices"
	"strings"

	"github.com/kfrt/kfrt/status"
)

// ReadNPZ reads the named arrays of a NumPy .npz archive of the given size,
// compressed or not.
func ReadNPZ(r io.ReaderAt, size int64) (map[string]*Tensor, error) {
	return Decoder{}.ReadNPZ(r, size)
}

// ReadNPZ is the package's [ReadNPZ] under d's limit, which all the arrays share.
func (d Decoder) ReadNPZ(r io.ReaderAt, size int64) (map[string]*Tensor, error) {
	archive, err := zip.NewReader(r, size)
	if err != nil && !errors.Is(err, zip.ErrInsecurePath) { // The names are keys, never paths.
		return nil, status.Errorf(status.InvalidArgument, "not a .npz file: %w", err)
	}
	arrays := make(map[string]*Tensor, len(archive.File))
	b := d.budget()
	for _, member := range archive.File {
		name := strings.TrimSuffix(member.Name, ".npy")
		if arrays[name] != nil {
			return nil, status.Errorf(status.InvalidArgument, "the archive holds array %q twice", name)
		}
		if arrays[name], err = readNPZMember(member, b); err != nil {
			if status.CodeOf(err) == status.Unknown {
				err = status.Errorf(status.DataLoss, "%w", err)
			}
			return nil, status.Annotate(err, "array %q", name)
		}
	}
	return arrays, nil
}

func readNPZMember(member *zip.File, b *budget) (*Tensor, error) {
	r, err := member.Open()
	if err != nil {
		return nil, err
	}
	defer r.Close()
	t, err := readNPY(r, b)
	if err != nil {
		return nil, err
	}
	// The checksum is verified on reaching the member's end.
	switch _, err := io.CopyN(io.Discard, r, 1); {
	case errors.Is(err, io.EOF):
		return t, nil
	case err != nil:
		return nil, err
	}
	return nil, status.Errorf(status.DataLoss, "there is more data than %v%v takes", t.DType(), t.Shape())
}

// WriteNPZ writes an uncompressed .npz archive with the arrays in name order.
// See [WriteNPY] for how each is stored.
func WriteNPZ(w io.Writer, arrays map[string]*Tensor) error {
	archive := zip.NewWriter(w)
	for _, name := range slices.Sorted(maps.Keys(arrays)) {
		member, err := archive.CreateHeader(&zip.FileHeader{Name: name + ".npy", Method: zip.Store})
		if err == nil {
			err = WriteNPY(member, arrays[name])
		}
		if err != nil {
			return status.Annotate(err, "array %q", name)
		}
	}
	return archive.Close()
}
