package savedmodel

import (
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"testing/fstest"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"golang.org/x/text/encoding/unicode"

	"github.com/kfrt/kfrt/internal/testing/conformance"
	"github.com/kfrt/kfrt/status"
	"github.com/kfrt/kfrt/tensor"
)

// suiteFS returns the files of a recorded suite. Its SavedModel is the folder "model".
func suiteFS(t testing.TB, name string) fs.FS {
	return conformance.Read(t, filepath.Join("..", "testdata", "cases", "saved", name+".zip"))[0].FS
}

// unpack copies a recorded SavedModel to a folder on disk.
func unpack(t *testing.T, name, folder string) string {
	model, err := fs.Sub(suiteFS(t, name), "model")
	require.NoError(t, err)
	require.NoError(t, os.CopyFS(folder, model))
	return folder
}

func files(namesAndContents ...string) fstest.MapFS {
	fsys := fstest.MapFS{}
	for i := 0; i < len(namesAndContents); i += 2 {
		fsys[namesAndContents[i]] = &fstest.MapFile{Data: []byte(namesAndContents[i+1])}
	}
	return fsys
}

func TestRecordedModelsOpenAndRestore(t *testing.T) {
	for _, path := range conformance.Suites(t, "saved") {
		c := conformance.Read(t, path)[0]
		m, err := OpenFS(c.FS, c.Model, c.Tags...)
		require.NoError(t, err, path)
		for name, input := range c.Inputs(t) {
			assert.Equal(t, input.DType(), m.Signatures[c.Signature].Inputs[name].DType, "%s: %s", path, name)
		}
		assert.NotContains(t, m.Signatures, initOpSignature)
		for _, asset := range m.Assets {
			assert.True(t, exists(m.FS, asset), "%s: %s", path, asset)
		}
		_, err = m.Restore(t.Context(), nil)
		assert.NoError(t, err, path)
	}
}

func TestInitOpsAndAssetsOfEachGeneration(t *testing.T) {
	for _, name := range []string{"v1_legacy_init_op", "v1_main_op", "module_vocabulary_asset"} {
		m, err := OpenFS(suiteFS(t, name), "model")
		require.NoError(t, err)
		assert.NotEmpty(t, m.InitOp, name)
		assert.NotEmpty(t, m.Assets, name)
	}
}

func TestTags(t *testing.T) {
	fsys := suiteFS(t, "v1_tag_sets")
	m, err := OpenFS(fsys, "model")
	require.NoError(t, err)
	assert.Equal(t, []string{"serve"}, m.Tags)
	m, err = OpenFS(fsys, "model", "gpu", "serve")
	require.NoError(t, err)
	assert.ElementsMatch(t, []string{"serve", "gpu"}, m.Tags)
	_, err = OpenFS(fsys, "model", "tpu")
	assert.ErrorIs(t, err, status.NotFound)
	assert.ErrorContains(t, err, `["train"]`)
}

func TestPathsAsPeopleGiveThem(t *testing.T) {
	versions := t.TempDir()
	unpack(t, "v1_frozen", filepath.Join(versions, "9"))
	newest := unpack(t, "v1_main_op", filepath.Join(versions, "010"))
	require.NoError(t, os.Mkdir(filepath.Join(versions, "11"), 0o755)) // still being written
	t.Chdir(newest)
	for _, path := range []string{versions, newest + "/", filepath.Join(newest, "saved_model.pb"), ".", "..", "saved_model.pb"} {
		m, err := Open(path)
		require.NoError(t, err, path)
		restored, err := m.Restore(t.Context(), nil)
		require.NoError(t, err, path)
		assert.Len(t, restored, 1, path)
	}
}

func TestTextGraphsAsEditorsSaveThem(t *testing.T) {
	const text = "# a graph\nnode {\n  name: \"x\"\n  op: \"NoOp\"\n}\n"
	wide, err := unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().String(text)
	require.NoError(t, err)
	for _, variant := range []string{text, "\ufeff" + text, strings.ReplaceAll(text, "\n", "\r\n"), wide} {
		m, err := OpenFS(files("graph.pb", variant), "graph.pb")
		require.NoError(t, err)
		assert.False(t, m.IsSavedModel)
		assert.Equal(t, "x", m.Graph.GetNode()[0].GetName())
	}
}

func TestTextSavedModel(t *testing.T) {
	m, err := OpenFS(files("saved_model.pbtxt", `meta_graphs {
		graph_def {}
		a_future_field: 1
		collection_def { key: "saved_model_assets" value { any_list { value {
			[type.googleapis.com/tensorflow.AssetFileDef] { tensor_info { name: "path:0" } filename: "words.txt" } } } } }
		signature_def { key: "s" value {
			inputs { key: "x" value { name: "x:0" dtype: DT_FLOAT_REF tensor_shape { dim { size: -1 } dim { size: 2 } } } }
			defaults { key: "x" value { dtype: DT_FLOAT float_val: 3 } }
			outputs { key: "y" value { dtype: DT_STRING coo_sparse { values_tensor_name: "v:0" } } } } } }`), ".")
	require.NoError(t, err)
	assert.Equal(t, map[string]string{"path:0": "assets/words.txt"}, m.Assets)
	x := m.Signatures["s"].Inputs["x"]
	assert.Equal(t, tensor.Float32, x.DType)
	assert.Equal(t, "[?,2]", x.Shape.String())
	assert.Equal(t, "float32[]{3}", x.Default.String())
	assert.Equal(t, "v:0", m.Signatures["s"].Outputs["y.values"].Name)
}

func TestOtherFilesAreNamed(t *testing.T) {
	const pointer = "version https://git-lfs.github.com/spec/v1\noid sha256:00\nsize 1\n"
	deep := `node { attr { key: "a" value { ` + strings.Repeat(`func { attr { key: "a" value { `, maxNesting)
	for _, c := range []struct {
		fsys       fstest.MapFS
		name, text string
		code       status.Code
	}{
		{files("m.bin", "\x89HDF\r\n\x1a\n"), "m.bin", "Keras HDF5", status.InvalidArgument},
		{files("m.keras", "PK\x03\x04"), "m.keras", ".export(", status.InvalidArgument},
		{files("m.pb", "\x1c\x00\x00\x00TFL3"), "m.pb", "TensorFlow Lite", status.InvalidArgument},
		{files("m.ONNX", "\x08\x07"), "m.ONNX", "ONNX", status.InvalidArgument},
		{files("m/ckpt-1.index", ""), "m", "bare checkpoint", status.InvalidArgument},
		{files("m/ckpt-1.index", ""), "m/ckpt-1", "bare checkpoint", status.InvalidArgument},
		{files("m/saved_model.pb", pointer), "m", "git lfs pull", status.InvalidArgument},
		{files("m/export/saved_model.pb", ""), "m", `did you mean "export"`, status.NotFound},
		{files("m/fingerprint.pb", "\x08\x01"), "m/fingerprint.pb", "name the folder", status.InvalidArgument},
		{files("m/notes", ""), "m", "no saved_model.pb", status.NotFound},
		{files(), "m", `model "m": no such file`, status.NotFound},
		{files("m.pb", ""), "m.pb", "empty", status.InvalidArgument},
		{files("m.pb", "\x0a\x7f\x01"), "m.pb", "not a valid binary GraphDef", status.DataLoss},
		{files("m.pbtxt", "node {\n nme: 1 }"), "m.pbtxt", "line 2", status.InvalidArgument},
		{files("m.pbtxt", deep), "m.pbtxt", "nest", status.ResourceExhausted},
		{files("saved_model.pbtxt", `meta_graphs { graph_def {} asset_file_def { filename: "../../x" } }`), ".", "asset", status.PermissionDenied},
	} {
		_, err := OpenFS(c.fsys, c.name)
		assert.ErrorIs(t, err, c.code, c.text)
		assert.ErrorContains(t, err, c.text)
	}
}

func TestLinksMayNotLeaveTheFolder(t *testing.T) {
	outside := t.TempDir()
	folder := unpack(t, "v1_main_op", filepath.Join(outside, "model"))
	require.NoError(t, os.WriteFile(filepath.Join(outside, "other.txt"), []byte("other"), 0o600))
	if err := os.Symlink("../../other.txt", filepath.Join(folder, "assets", "out")); err != nil {
		t.Skipf("no symbolic links here: %v", err)
	}
	require.NoError(t, os.Symlink("fruit.txt", filepath.Join(folder, "assets", "in")))

	confined, err := Open(folder)
	require.NoError(t, err)
	_, err = fs.ReadFile(confined.FS, "assets/in")
	assert.NoError(t, err)
	_, err = fs.ReadFile(confined.FS, "assets/out")
	assert.ErrorIs(t, err, status.PermissionDenied)
	_, err = fs.ReadFile(confined.FS, "../other.txt")
	assert.Error(t, err)

	trusting, err := OpenFS(os.DirFS(folder), ".")
	require.NoError(t, err)
	_, err = fs.ReadFile(trusting.FS, "assets/out")
	assert.NoError(t, err)
}
