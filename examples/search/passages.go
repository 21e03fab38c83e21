package main

import (
	"cmp"
	"context"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/schollz/progressbar/v3"
)

const (
	// maxWords keeps most passages within the tokens that the model reads.
	maxWords  = 150
	batchSize = 16
)

// passage is a paragraph, or part of a long one.
type passage struct {
	file, text string
	line       int
	embedding  []float32
}

// readPassages reads the .txt and .md files in and below a folder.
func readPassages(folder string) (passages []passage, err error) {
	err = filepath.WalkDir(folder, func(path string, entry fs.DirEntry, err error) error {
		if err != nil || !entry.Type().IsRegular() || !slices.Contains([]string{".txt", ".md"}, strings.ToLower(filepath.Ext(path))) {
			return err
		}
		text, err := os.ReadFile(path)
		passages = append(passages, split(path, string(text))...)
		return err
	})
	if err == nil && len(passages) == 0 {
		err = fmt.Errorf("%s has no .txt or .md file with text in it", folder)
	}
	return passages, err
}

func split(file, text string) (passages []passage) {
	var words []string
	var first int
	flush := func() {
		if len(words) > 0 {
			passages = append(passages, passage{file: file, line: first, text: strings.Join(words, " ")})
		}
		words = nil
	}
	for i, line := range strings.Split(strings.ToValidUTF8(text, " "), "\n") {
		if strings.TrimSpace(line) == "" {
			flush()
		}
		for word := range strings.FieldsSeq(line) {
			if len(words) == 0 {
				first = i + 1
			}
			words = append(words, word)
			if len(words) == maxWords {
				flush()
			}
		}
	}
	flush()
	return passages
}

// index embeds the passages. It sorts them by length, so that a batch needs little padding.
func index(ctx context.Context, e *embedder, passages []passage) error {
	slices.SortStableFunc(passages, func(a, b passage) int { return len(a.text) - len(b.text) })
	progress := progressbar.Default(int64(len(passages)), "indexing")
	for batch := range slices.Chunk(passages, batchSize) {
		texts := make([]string, len(batch))
		for i, p := range batch {
			texts[i] = p.text
		}
		embeddings, err := e.embed(ctx, texts...)
		if err != nil {
			return err
		}
		for i := range batch {
			batch[i].embedding = embeddings[i]
		}
		_ = progress.Add(len(batch)) // A terminal that is gone does not stop the search.
	}
	return nil
}

type match struct {
	*passage
	similarity float32
}

// nearest returns the best few passages, best first.
func nearest(passages []passage, query []float32, count int) []match {
	matches := make([]match, len(passages))
	for i := range passages {
		matches[i] = match{&passages[i], dot(passages[i].embedding, query)}
	}
	slices.SortStableFunc(matches, func(a, b match) int { return cmp.Compare(b.similarity, a.similarity) })
	return matches[:min(count, len(matches))]
}
