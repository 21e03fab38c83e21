package main

import (
	"os"
	"path/filepath"
	"strings"
	"testing"
)

func TestReportRewritesOnlyItsPartOfTheDoc(t *testing.T) {
	folder := t.TempDir()
	chart, doc, result := filepath.Join(folder, "race.svg"), filepath.Join(folder, "doc.md"), filepath.Join(folder, "1.json")
	for path, text := range map[string]string{
		doc:    "before\n" + startMark + "stale\n" + endMark + "\nafter",
		result: `{"threads": 1, "ms": {"lstm": {"xla": 9, "tflite": 3, "kfrt": 2}}}`,
	} {
		if err := os.WriteFile(path, []byte(text), 0o600); err != nil {
			t.Fatal(err)
		}
	}
	if err := report(chart, doc, []string{result}); err != nil {
		t.Fatal(err)
	}
	written, err := os.ReadFile(doc)
	text := string(written)
	if err != nil || !strings.HasPrefix(text, "before\n") || !strings.HasSuffix(text, "\nafter") || strings.Contains(text, "stale") ||
		!strings.Contains(text, "| `lstm` | failed | 9 | 3 | failed | 2 | 1.50 |") {
		t.Fatalf("the doc is %q, with error %v", text, err)
	}
}
