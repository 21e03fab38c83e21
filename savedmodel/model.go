package savedmodel

import (
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"strings"

	"github.com/kfrt/kfrt/status"
	"github.com/kfrt/kfrt/tfpb"
)

// Model is one meta graph of a SavedModel, or a GraphDef. A GraphDef has only Graph and FS.
type Model struct {
	// Graph holds the nodes and the functions. Default attributes may have been stripped.
	Graph *tfpb.GraphDef
	// FS is the folder that holds the model.
	FS fs.FS
	// IsSavedModel is false for a GraphDef.
	IsSavedModel bool

	// Tags are those of the meta graph that was chosen, and TagSets those of each in the file.
	Tags    []string
	TagSets [][]string
	// Producer is the version of TensorFlow that wrote the file.
	Producer string
	// Ops are the signatures of the graph's ops, as the producer knew them.
	Ops []*tfpb.OpDef
	// Signatures are the ways to call the model, by name.
	Signatures map[string]Signature
	// InitOp names the node to run once before serving, if there is one.
	InitOp string
	// LocalInitOps names the nodes that fill a TF1 model's local variables and tables. They stand in for a missing InitOp.
	LocalInitOps []string
	// Assets maps the name of a tensor to the path in FS that must be fed to it.
	Assets map[string]string

	restoreOp string
	// globals describes the variables of a TF1 model that has no saver.
	globals []*tfpb.VariableDef
}

// Open reads the model at a path: a SavedModel's folder or its saved_model.pb, a folder of
// numbered versions (the highest is taken), or a GraphDef file. The tags choose a meta graph;
// with none, that is the only one, or else the one tagged "serve", or else the one with no tags.
// The empty string as the only tag puts the one with no tags first.
//
// Symbolic links that lead out of the model's folder are refused. To follow them, pass
// [os.DirFS] to [OpenFS].
func Open(modelPath string, tags ...string) (*Model, error) {
	absolute, err := filepath.Abs(modelPath)
	if err != nil || modelPath == "" {
		return nil, status.Errorf(status.InvalidArgument, "%q is not the path of a model", modelPath)
	}
	parent, name := filepath.Split(absolute)
	subfolder := func(folder string) (fs.FS, error) {
		return confinedFS(filepath.Join(parent, filepath.FromSlash(folder))), nil
	}
	m, err := open(os.DirFS(parent), path.Clean(name), subfolder, tags)
	return m, status.Annotate(err, "model %q", modelPath)
}

// OpenFS is [Open] for the file or folder of that name in fsys, which may be an [embed.FS].
// The model goes on using fsys.
func OpenFS(fsys fs.FS, name string, tags ...string) (*Model, error) {
	subfolder := func(folder string) (fs.FS, error) { return fs.Sub(fsys, folder) }
	m, err := open(fsys, path.Clean(name), subfolder, tags)
	return m, status.Annotate(err, "model %q", name)
}

func open(fsys fs.FS, name string, subfolder func(string) (fs.FS, error), tags []string) (*Model, error) {
	file, err := locate(fsys, name)
	if err != nil {
		return nil, err
	}
	folder, err := subfolder(path.Dir(file))
	if err != nil {
		return nil, err
	}
	var data []byte
	if file == name { // The host named this very file, so it may lie anywhere.
		data, err = readModelFile(fsys, file)
	} else {
		data, err = readModelFile(folder, path.Base(file))
	}
	if err != nil {
		return nil, err
	}
	m := &Model{FS: folder}
	err = m.adopt(data, strings.HasPrefix(path.Base(file), "saved_model."), tags)
	if file != name {
		err = status.Annotate(err, "file %q", strings.TrimPrefix(file, name+"/"))
	}
	if err != nil {
		return nil, err
	}
	return m, nil
}

func (m *Model) adopt(data []byte, namedSavedModel bool, tags []string) error {
	message, err := parse(data, namedSavedModel)
	switch message := message.(type) {
	case *tfpb.GraphDef:
		m.Graph = message
	case *tfpb.SavedModel:
		return m.adoptMetaGraph(message, tags)
	}
	return err
}
