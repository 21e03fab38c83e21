package main

import (
	"bufio"
	"bytes"
	"crypto/rand"
	"errors"
	"io"
	"os"
	"path/filepath"

	"github.com/kfrt/kfrt/status"
)

const maxInputFileBytes = 1<<31 - 1 - bytes.MinRead

// readInputFile reads a file or a pipe, which might never end.
func readInputFile(path string) ([]byte, error) {
	file, err := os.Open(path)
	if err != nil {
		return nil, err
	}
	defer file.Close()
	info, err := file.Stat()
	if err != nil {
		return nil, err
	}
	if info.IsDir() {
		return nil, status.Errorf(status.InvalidArgument, "%q is a folder, not a file", path)
	}
	tooLarge := status.Errorf(status.ResourceExhausted, "%q exceeds the limit of 2 GiB for an input file", path)
	if info.Size() >= maxInputFileBytes {
		return nil, tooLarge
	}
	data := bytes.NewBuffer(make([]byte, 0, info.Size()+bytes.MinRead))
	if n, err := data.ReadFrom(io.LimitReader(file, maxInputFileBytes)); err != nil || n < maxInputFileBytes {
		return data.Bytes(), err
	}
	return nil, tooLarge
}

// writeFile replaces the file at path with all that write produces, or leaves it as it was.
func writeFile(path string, write func(io.Writer) error) error {
	return status.Annotate(replaceFile(path, write), "writing %q", path)
}

func replaceFile(path string, write func(io.Writer) error) error {
	mode := os.FileMode(0o666)
	if existing, err := os.Stat(path); err == nil {
		if existing.IsDir() {
			return status.Errorf(status.InvalidArgument, "that is a folder")
		}
		if !existing.Mode().IsRegular() { // A pipe or a device must not be replaced.
			return writeThrough(path, os.O_WRONLY, 0, write)
		}
		mode = existing.Mode().Perm()
		if path, err = filepath.EvalSymlinks(path); err != nil {
			return err
		}
	}
	temporary := filepath.Join(filepath.Dir(path), ".kfrt-"+rand.Text())
	defer os.Remove(temporary)
	if err := writeThrough(temporary, os.O_WRONLY|os.O_CREATE|os.O_EXCL, mode, write); err != nil {
		return err
	}
	return os.Rename(temporary, path)
}

func writeThrough(path string, flags int, mode os.FileMode, write func(io.Writer) error) error {
	file, err := os.OpenFile(path, flags, mode)
	if err != nil {
		return errors.Unwrap(err) // The path may be a temporary one, which would only puzzle.
	}
	buffered := bufio.NewWriter(file)
	if err = write(buffered); err == nil {
		err = buffered.Flush()
	}
	return errors.Join(err, file.Close())
}
