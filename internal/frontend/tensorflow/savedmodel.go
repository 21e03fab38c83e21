package tensorflow

import (
	"io/fs"
	"maps"
	"slices"

	"github.com/kfrt/kfrt/graph"
	"github.com/kfrt/kfrt/internal/frontend"
	"github.com/kfrt/kfrt/savedmodel"
)

// savedModel is one meta graph of a SavedModel.
type savedModel struct {
	files *savedmodel.Model
	graph *graph.Graph
	// initNodes are those that the host names.
	initNodes []string
}

func (m *savedModel) Origin() frontend.Origin {
	return frontend.Origin{Format: SavedModel, Producer: m.files.Producer, Tags: m.files.Tags, TagSets: m.files.TagSets}
}

func (m *savedModel) Files() fs.FS { return m.files.FS }

func (m *savedModel) SignatureNames() []string { return slices.Sorted(maps.Keys(m.files.Signatures)) }

func (m *savedModel) Entry(name string) *frontend.Entry {
	declared := m.files.Signatures[name]
	entry := &frontend.Entry{Signature: frontend.Signature{Name: name}}
	var feeds, fetches []string
	entry.Inputs, feeds = describeTensors(declared.Inputs)
	entry.Outputs, fetches = describeTensors(declared.Outputs)
	for i, input := range entry.Inputs {
		entry.Defaults = append(entry.Defaults, declared.Inputs[input.Name].Default)
		// Old files give a placeholder of unknown shape that of a scalar.
		if feed, err := m.graph.Tensor(feeds[i]); err == nil && isPlaceholder(feed.Node) && input.Shape.KnownRank && len(input.Shape.Dims) == 0 {
			entry.Inputs[i].Shape = feed.DeclaredShape()
		}
	}
	entry.Function, entry.Err = m.graph.Prune(name, feeds, fetches, nil)
	return entry
}

// describeTensors also returns the tensors' names in the graph.
func describeTensors(declared map[string]savedmodel.TensorInfo) (infos []frontend.TensorInfo, tensors []string) {
	for _, key := range slices.Sorted(maps.Keys(declared)) {
		info := declared[key]
		infos = append(infos, frontend.TensorInfo{Name: key, DType: info.DType, Shape: info.Shape, IsOptional: info.Default != nil})
		tensors = append(tensors, info.Name)
	}
	return infos, tensors
}

func (m *savedModel) Initializers() ([]*graph.Function, error) {
	if m.files.InitOp == "" {
		return initializers(m.graph, m.initNodes)
	}
	return initializers(m.graph, append([]string{m.files.InitOp}, m.initNodes...))
}
