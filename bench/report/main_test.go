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
		doc: "before\n" + startMark + "stale\n" + endMark + "\nafter",
		result: `{"threads": 1, "workloads": {"lstm": {"best": "tflite", "speed_up": 1.5, "interval": [1.4, 1.6],
			"engines": {"xla": {"median_ms": 9}, "tflite": {"median_ms": 3}, "kfrt": {"median_ms": 2}}}}}`,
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
		!strings.Contains(text, "| `lstm` | – | 9 | 3 | – | – | 2 | 1.50 (1.40–1.60) |") {
		t.Fatalf("the doc is %q, with error %v", text, err)
	}
}
