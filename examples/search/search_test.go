package main

import (
	"encoding/json"
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

// modelFolder fetches the model, once, into the folder that the environment names.
func modelFolder(t *testing.T) string {
	folder := os.Getenv("KFRT_SEARCH_MODEL")
	if folder == "" {
		t.Skip("KFRT_SEARCH_MODEL is not set; `make test-onnx` sets it")
	}
	require.NoError(t, fetchModel(t.Context(), folder))
	return folder
}

func TestEmbeddingsAreThoseOfSentenceTransformers(t *testing.T) {
	e, err := newEmbedder(modelFolder(t))
	require.NoError(t, err)
	defer e.model.Close()
	recorded, err := os.ReadFile("testdata/embeddings.json")
	require.NoError(t, err)
	var cases []struct {
		Text      string
		Embedding []float32
	}
	require.NoError(t, json.Unmarshal(recorded, &cases))
	var texts []string
	for _, c := range cases {
		texts = append(texts, c.Text)
	}
	embeddings, err := e.embed(t.Context(), texts...)
	require.NoError(t, err)
	for i, c := range cases {
		assert.InDeltaSlice(t, c.Embedding, embeddings[i], 1e-5, c.Text)
	}
}

func TestAQueryFindsAPassageThatSharesNoWordWithIt(t *testing.T) {
	folder := t.TempDir()
	notes := filepath.Join(folder, "notes.txt")
	require.NoError(t, os.WriteFile(notes, []byte("Invoices are due in March.\n\nThe puppy needs\na walk.\n\nBoil the pasta.\n"), 0o644))
	var out strings.Builder
	require.NoError(t, run(t.Context(), modelFolder(t), folder, 1, strings.NewReader("dog exercise"), &out))
	assert.Contains(t, out.String(), notes+":3  The puppy needs a walk.")
}

func TestLongParagraphsAreSplit(t *testing.T) {
	passages := split("f", "\n"+strings.Repeat("word\n", maxWords+1))
	require.Len(t, passages, 2)
	assert.Equal(t, passage{file: "f", line: maxWords + 2, text: "word"}, passages[1])
}

func TestABrokenDownloadLeavesNoFile(t *testing.T) {
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) { fmt.Fprint(w, "something else") }))
	defer server.Close()
	folder := t.TempDir()
	assert.ErrorContains(t, download(t.Context(), server.URL, filepath.Join(folder, "model"), checksums[modelFile]), "SHA-256")
	left, err := os.ReadDir(folder)
	require.NoError(t, err)
	assert.Empty(t, left)
}
