package savedmodel

import (
	"io/fs"
	"slices"
	"strings"

	"google.golang.org/protobuf/proto"

	"github.com/kfrt/kfrt/status"
	"github.com/kfrt/kfrt/tfpb"
)

// Signatures under these names only carry the name of a node.
const (
	initOpSignature  = "__saved_model_init_op"
	trainOpSignature = "__saved_model_train_op"
)

func (m *Model) adoptMetaGraph(file *tfpb.SavedModel, tags []string) error {
	for _, meta := range file.GetMetaGraphs() {
		m.TagSets = append(m.TagSets, meta.GetMetaInfoDef().GetTags())
	}
	chosen, err := chooseTags(m.TagSets, tags)
	if err != nil {
		return err
	}
	meta := file.GetMetaGraphs()[chosen]
	if meta.GetGraphDef() == nil {
		return status.Errorf(status.DataLoss, "the SavedModel has no graph")
	}
	m.IsSavedModel = true
	m.Graph = meta.GetGraphDef()
	m.Tags = m.TagSets[chosen]
	m.Producer = meta.GetMetaInfoDef().GetTensorflowVersion()
	m.Ops = meta.GetMetaInfoDef().GetStrippedOpList().GetOp()
	m.InitOp = initOp(meta)
	m.LocalInitOps = localInitOps(meta)
	m.restoreOp = meta.GetSaverDef().GetRestoreOpName()
	if m.restoreOp == "" {
		m.globals = variablesIn(meta, "variables")
	}
	m.Signatures = make(map[string]Signature)
	for name, def := range meta.GetSignatureDef() {
		if name == initOpSignature || name == trainOpSignature {
			continue
		}
		if m.Signatures[name], err = newSignature(def); err != nil {
			return status.Annotate(err, "signature %q", name)
		}
	}
	m.Assets, err = assets(meta)
	return err
}

func chooseTags(tagSets [][]string, tags []string) (int, error) {
	serve := []string{"serve"}
	preferences := [][]string{tags}
	switch {
	case len(tagSets) == 0:
		return 0, status.Errorf(status.DataLoss, "the SavedModel has no meta graph")
	case len(tagSet(tags)) > 0:
	case len(tagSets) == 1:
		return 0, nil
	case len(tags) > 0:
		preferences = [][]string{nil, serve}
	default:
		preferences = [][]string{serve, nil}
	}
	for _, wanted := range preferences {
		if i := slices.IndexFunc(tagSets, func(tags []string) bool { return slices.Equal(tagSet(tags), tagSet(wanted)) }); i >= 0 {
			return i, nil
		}
	}
	return 0, status.Errorf(status.NotFound, "no meta graph has the tags %q; there are %q", preferences[0], tagSets)
}

// tagSet sorts tags, and leaves out repeats and empty ones.
func tagSet(tags []string) []string {
	return slices.DeleteFunc(slices.Compact(slices.Sorted(slices.Values(tags))), func(tag string) bool { return tag == "" })
}

// initOp looks in the three places that generations of TensorFlow have used, newest first.
func initOp(meta *tfpb.MetaGraphDef) string {
	candidates := slices.Concat(
		[]string{meta.GetSignatureDef()[initOpSignature].GetOutputs()[initOpSignature].GetName()},
		meta.GetCollectionDef()["saved_model_main_op"].GetNodeList().GetValue(),
		meta.GetCollectionDef()["legacy_init_op"].GetNodeList().GetValue(),
	)
	for _, name := range candidates {
		if node, _, _ := strings.Cut(name, ":"); node != "" {
			return node
		}
	}
	return ""
}

func assets(meta *tfpb.MetaGraphDef) (map[string]string, error) {
	defs := meta.GetAssetFileDef()
	if len(defs) == 0 {
		for _, packed := range meta.GetCollectionDef()["saved_model_assets"].GetAnyList().GetValue() {
			def := new(tfpb.AssetFileDef)
			if err := proto.Unmarshal(packed.GetValue(), def); err != nil {
				return nil, status.Errorf(status.DataLoss, "the list of assets is damaged: %w", err)
			}
			defs = append(defs, def)
		}
	}
	paths := make(map[string]string, len(defs))
	for _, def := range defs {
		path := "assets/" + def.GetFilename()
		if !fs.ValidPath(path) {
			return nil, status.Errorf(status.PermissionDenied, "asset %q is not inside the model's assets folder", def.GetFilename())
		}
		paths[def.GetTensorInfo().GetName()] = path
	}
	return paths, nil
}
