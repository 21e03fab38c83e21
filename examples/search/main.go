// Command search finds the passages of a folder's text files that are nearest in meaning to a query.
//
//	search FOLDER [QUERY...]
//
// Without a query it reads one from each line of standard input.
package main

import (
	"bufio"
	"context"
	"flag"
	"fmt"
	"io"
	"os"
	"strings"
)

func main() {
	model := flag.String("model", "", "a `folder` with "+modelFile+" and "+tokenizerFile+" (default: fetch all-MiniLM-L6-v2 into the user's cache)")
	top := flag.Int("top", 5, "how many passages to show")
	flag.Usage = func() {
		fmt.Fprintln(os.Stderr, "usage: search [flags] FOLDER [QUERY...]")
		flag.PrintDefaults()
	}
	flag.Parse()
	if flag.NArg() == 0 || *top < 1 {
		flag.Usage()
		os.Exit(2)
	}
	var queries io.Reader = os.Stdin
	if flag.NArg() > 1 {
		queries = strings.NewReader(strings.Join(flag.Args()[1:], " "))
	}
	if err := run(context.Background(), *model, flag.Arg(0), *top, queries, os.Stdout); err != nil {
		fmt.Fprintln(os.Stderr, "search:", err)
		os.Exit(1)
	}
}

func run(ctx context.Context, modelFolder, folder string, top int, queries io.Reader, out io.Writer) error {
	passages, err := readPassages(folder)
	if err != nil {
		return err
	}
	if modelFolder == "" {
		if modelFolder, err = cachedModel(ctx); err != nil {
			return err
		}
	}
	e, err := newEmbedder(modelFolder)
	if err != nil {
		return err
	}
	defer e.model.Close()
	if err := index(ctx, e, passages); err != nil {
		return err
	}
	lines := bufio.NewScanner(queries)
	for lines.Scan() {
		query, err := e.embed(ctx, lines.Text())
		if err != nil {
			return err
		}
		for _, m := range nearest(passages, query[0], top) {
			fmt.Fprintf(out, "%.2f  %s:%d  %.100s\n", m.similarity, m.file, m.line, m.text)
		}
	}
	return lines.Err()
}
