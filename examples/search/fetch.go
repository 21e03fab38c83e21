package main

import (
	"cmp"
	"context"
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"fmt"
	"io"
	"net/http"
	"os"
	"path/filepath"

	"github.com/schollz/progressbar/v3"
)

const repository = "Xenova/all-MiniLM-L6-v2"

// checksums holds the SHA-256 of each file, so that a changed or broken download is noticed.
var checksums = map[string]string{
	modelFile:     "759c3cd2b7fe7e93933ad23c4c9181b7396442a2ed746ec7c1d46192c469c46e",
	tokenizerFile: "da0e79933b9ed51798a3ae27893d3c5fa4a201126cef75586296df9b4d2c62a0",
}

// cachedModel returns the model's folder in the user's cache.
func cachedModel(ctx context.Context) (string, error) {
	cache, err := os.UserCacheDir()
	if err != nil {
		return "", err
	}
	folder := filepath.Join(cache, "kfrt", "search", repository)
	return folder, fetchModel(ctx, folder)
}

// fetchModel downloads the files that a folder lacks, from Hugging Face or from the mirror in HF_ENDPOINT.
func fetchModel(ctx context.Context, folder string) error {
	endpoint := cmp.Or(os.Getenv("HF_ENDPOINT"), "https://huggingface.co")
	for name, checksum := range checksums {
		path := filepath.Join(folder, name)
		if _, err := os.Stat(path); err == nil {
			continue
		}
		url := endpoint + "/" + repository + "/resolve/main/" + name
		if err := download(ctx, url, path, checksum); err != nil {
			return fmt.Errorf("fetching %s: %w", url, err)
		}
	}
	return nil
}

// download gives the file its name only once it is whole.
func download(ctx context.Context, url, path, checksum string) error {
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, url, nil)
	if err != nil {
		return err
	}
	response, err := http.DefaultClient.Do(request)
	if err != nil {
		return err
	}
	defer response.Body.Close()
	if response.StatusCode != http.StatusOK {
		return errors.New(response.Status)
	}
	if err := os.MkdirAll(filepath.Dir(path), 0o755); err != nil {
		return err
	}
	partial, err := os.CreateTemp(filepath.Dir(path), "partial")
	if err != nil {
		return err
	}
	defer os.Remove(partial.Name()) // It is gone if all went well.
	hash := sha256.New()
	progress := progressbar.DefaultBytes(response.ContentLength, filepath.Base(path))
	_, err = io.Copy(io.MultiWriter(partial, hash, progress), response.Body)
	if err := errors.Join(err, partial.Close()); err != nil {
		return err
	}
	if got := hex.EncodeToString(hash.Sum(nil)); got != checksum {
		return fmt.Errorf("its SHA-256 is %s, not %s", got, checksum)
	}
	return os.Rename(partial.Name(), path)
}
