package main

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

// writeModel writes a graph that adds a number to its input.
func writeModel(t *testing.T, path string, number int) {
	const graph = `
		node { name: "x" op: "Placeholder" attr { key: "dtype" value { type: DT_INT32 } } }
		node { name: "n" op: "Const" attr { key: "dtype" value { type: DT_INT32 } }
		       attr { key: "value" value { tensor { dtype: DT_INT32 int_val: %d } } } }
		node { name: "y" op: "AddV2" input: ["x", "n"] attr { key: "T" value { type: DT_INT32 } } }`
	require.NoError(t, os.WriteFile(path, fmt.Appendf(nil, graph, number), 0o600))
}

func start(t *testing.T) (path string, post func(url, body string) (int, string)) {
	path = filepath.Join(t.TempDir(), "add.pbtxt")
	writeModel(t, path, 0)
	manager, err := load(path)
	require.NoError(t, err)
	t.Cleanup(func() { assert.NoError(t, manager.Close()) })
	handler, err := newHandler(manager)
	require.NoError(t, err)
	return path, func(url, body string) (int, string) {
		response := httptest.NewRecorder()
		handler.ServeHTTP(response, httptest.NewRequest(http.MethodPost, url, strings.NewReader(body)))
		return response.Code, response.Body.String()
	}
}

func TestSwappingDropsNoRequest(t *testing.T) {
	path, post := start(t)
	var finished atomic.Bool
	var clients sync.WaitGroup
	defer clients.Wait()
	defer finished.Store(true)
	for range 4 {
		clients.Go(func() {
			for !finished.Load() {
				if code, body := post("/predict", `{"x:0": 1}`); !assert.Equal(t, http.StatusOK, code, body) {
					return
				}
			}
		})
	}
	for number := 1; number <= 10; number++ {
		writeModel(t, path, number)
		code, body := post("/reload", "")
		require.Equal(t, http.StatusOK, code, body)
		_, body = post("/predict", `{"x:0": [100]}`)
		require.JSONEq(t, fmt.Sprintf(`{"y:0": [%d]}`, 100+number), body)
	}
}

func TestAFailedReloadKeepsTheOldModel(t *testing.T) {
	path, post := start(t)
	require.NoError(t, os.WriteFile(path, []byte("node {"), 0o600))
	code, _ := post("/reload", "")
	assert.Equal(t, http.StatusInternalServerError, code)
	_, body := post("/predict", `{"x:0": 5}`)
	assert.JSONEq(t, `{"y:0": 5}`, body)
}

func TestBadRequests(t *testing.T) {
	_, post := start(t)
	for _, request := range []string{``, `{}`, `{"z": 1}`, `{"x:0": 0.5}`} {
		code, body := post("/predict", request)
		assert.Equal(t, http.StatusBadRequest, code, "%s: %s", request, body)
	}
}

func TestTheProtocolsAreMounted(t *testing.T) {
	_, post := start(t)
	_, body := post("/v1/models/model:predict", `{"instances": [5, 6]}`)
	assert.JSONEq(t, `{"predictions": [5, 6]}`, body)
}
