package graph_test

import (
	"archive/zip"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"slices"
	"testing"

	"github.com/stretchr/testify/require"
	"google.golang.org/protobuf/encoding/prototext"
	"google.golang.org/protobuf/proto"

	"github.com/kfrt/kfrt/graph"
	"github.com/kfrt/kfrt/internal/testing/conformance"
	"github.com/kfrt/kfrt/opmeta"
	"github.com/kfrt/kfrt/status"
	"github.com/kfrt/kfrt/tensor"
	"github.com/kfrt/kfrt/tfpb"
)

func recordedLibraries(t testing.TB) []*tfpb.FunctionDefLibrary {
	files, err := filepath.Glob("../testdata/functions/*.pb")
	require.NoError(t, err)
	require.NotEmpty(t, files)
	var libraries []*tfpb.FunctionDefLibrary
	for _, file := range files {
		data, err := os.ReadFile(file)
		require.NoError(t, err)
		libraries = append(libraries, &tfpb.FunctionDefLibrary{})
		require.NoError(t, proto.Unmarshal(data, libraries[len(libraries)-1]))
	}
	return libraries
}

// requireRoundTrips sends each function through the IR twice: knowing all ops, and knowing none.
func requireRoundTrips(t *testing.T, functions *tfpb.FunctionDefLibrary) {
	t.Helper()
	for _, ops := range []*opmeta.Registry{opmeta.Default(), opmeta.NewRegistry(nil)} {
		library := graph.NewLibrary(ops, graph.Limits{})
		require.NoError(t, library.AddLibrary(functions))
		for _, def := range functions.GetFunction() {
			f, err := library.Function(def.GetSignature().GetName())
			require.NoError(t, err)
			exported, err := f.Clone().FunctionDef()
			require.NoError(t, err)
			requireProtoEqual(t, def, exported)
		}
	}
}

func TestRecordedLibrariesRoundTrip(t *testing.T) {
	for _, library := range recordedLibraries(t) {
		requireRoundTrips(t, library)
	}
}

// TestSuitesRoundTrip also reads the suites in the folder KFRT_PUBLISHED_CASES, if that is set.
func TestSuitesRoundTrip(t *testing.T) {
	suites := conformance.Suites(t, "flow")
	if !conformance.UnderRaceDetector {
		suites = append(suites, conformance.Suites(t, "saved")...)
	}
	if folder := os.Getenv("KFRT_PUBLISHED_CASES"); folder != "" {
		published, err := filepath.Glob(filepath.Join(folder, "*.zip"))
		require.NoError(t, err)
		suites = append(suites, published...)
	}
	for _, suite := range suites {
		if malformed, _ := filepath.Match("malformed_*", filepath.Base(suite)); malformed {
			continue
		}
		t.Run(filepath.Base(suite), func(t *testing.T) {
			t.Parallel()
			for _, def := range graphsIn(t, suite) {
				requireRoundTrips(t, def.GetLibrary())
				g, err := graph.Import(def, nil)
				require.NoError(t, err)
				exported, err := g.GraphDef()
				require.NoError(t, err)
				requireProtoEqual(t, def, exported)
			}
		})
	}
}

func graphsIn(t *testing.T, suite string) []*tfpb.GraphDef {
	archive, err := zip.OpenReader(suite)
	require.NoError(t, err)
	defer archive.Close()
	var graphs []*tfpb.GraphDef
	for _, file := range archive.File {
		unmarshal := map[string]func([]byte, proto.Message) error{".pb": proto.Unmarshal, ".pbtxt": prototext.Unmarshal}[path.Ext(file.Name)]
		base := path.Base(file.Name)
		if unmarshal == nil || base == "fingerprint.pb" || base == "keras_metadata.pb" {
			continue
		}
		data, err := fs.ReadFile(archive, file.Name)
		require.NoError(t, err)
		if isSavedModel, _ := path.Match("saved_model.*", base); isSavedModel {
			model := &tfpb.SavedModel{}
			require.NoError(t, unmarshal(data, model))
			for _, meta := range model.GetMetaGraphs() {
				graphs = append(graphs, meta.GetGraphDef())
			}
		} else {
			graphs = append(graphs, &tfpb.GraphDef{})
			require.NoError(t, unmarshal(data, graphs[len(graphs)-1]))
		}
	}
	require.NotEmpty(t, graphs)
	return graphs
}

func TestExportFollowsChanges(t *testing.T) {
	def := functionDef(t, returning("sum:sum:0"), node("cut Cut x", "N", 2), node("sum Many cut:parts", "N", 2), node("a One x"))
	f, err := graph.ImportFunction(def, testLibrary(graph.Limits{}))
	require.NoError(t, err)
	f.Node("sum").SetInput(0, f.Args[0].Output(0))
	f.Node("cut").Rename("pieces")
	f.Node("a").SetAttr("slope", 2.0)
	f.Rets[0].SetInput(0, f.Node("a").Output(0))
	f.AddControlRet("both", f.Node("sum")).AddControlInputs(f.Node("a"))

	exported, err := f.FunctionDef()
	require.NoError(t, err)
	want := functionDef(t, returning("a:y:0")+`control_ret { key: "both" value: "both_ControlRet/join" }`,
		node("pieces Cut x", "N", 2), node("sum Many x pieces:parts:1", "N", 2), node("a One x", "slope", 2.0),
		node("both_ControlRet/join NoOp ^sum ^a"))
	want.Signature.ControlOutput = []string{"both"}
	requireProtoEqual(t, want, exported)
}

func TestExportSaysWhichNameIsMissing(t *testing.T) {
	for want, spoil := range map[string]func(*graph.Function){
		"a function has no name":            func(f *graph.Function) { f.Name = "" },
		"argument 0 has no name":            func(f *graph.Function) { f.Args[0].Rename("") },
		"result 0 has no name":              func(f *graph.Function) { f.AddRet("", f.Args[0].Output(0)) },
		"control result 0 has no name":      func(f *graph.Function) { f.AddControlRet("", f.Args[0]) },
		`node 1, of op "NoOp", has no name`: func(f *graph.Function) { f.Add("", "NoOp", nil) },
	} {
		f := graph.NewFunction("F", nil)
		f.AddArg("x", tensor.Float32)
		spoil(f)
		_, err := f.FunctionDef()
		requireError(t, err, status.InvalidArgument, want)
	}
}

func TestAPrunedFunctionKeepsItsTensorNames(t *testing.T) {
	g := mustImport(t, node("x Placeholder", "shape", tensor.Partial(-1)), node("a One x", "_class", []string{"loc:@gone"}),
		node("b One a"), node("cut Cut b", "N", 2), node("gone NoOp"))
	f, err := g.Prune("main", []string{"x"}, []string{"a:0", "b", "cut:2", "x:0"}, nil)
	require.NoError(t, err)
	f.Rets[1].SetInput(0, f.Node("a").Output(0)) // as rewrites would
	f.Node("cut").ReplaceWith(slices.Repeat([]graph.Output{f.Node("b").Output(0)}, 3), nil)

	def, err := f.GraphDef()
	require.NoError(t, err)
	exported, err := graph.Import(def, f.Library())
	require.NoError(t, err)
	require.Equal(t, `x = Placeholder() {dtype=float32, shape=[?]}
a = One(x) {T=float32, slope=0.5}
b/value = One(a) {T=float32, slope=0.5}
b = Identity(a) {T=float32}
output_2_RetVal = Identity(b/value) {T=float32}
cut = IdentityN(output_2_RetVal, output_2_RetVal, output_2_RetVal) {T=[float32, float32, float32]}
`, exported.String())
}
