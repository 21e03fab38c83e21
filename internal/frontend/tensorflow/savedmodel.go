package tensorflow

import (
	"cmp"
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
	// defaultBytes is each input's share of maxDefaultBytes.
	defaultBytes int
}

func newSavedModel(files *savedmodel.Model, g *graph.Graph, initNodes []string) *savedModel {
	inputs := 0
	for _, signature := range files.Signatures {
		inputs += len(signature.Inputs)
	}
	return &savedModel{files: files, graph: g, initNodes: initNodes, defaultBytes: maxDefaultBytes / max(inputs, 1)}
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
	f, groups, err := pruneByKeys(m.graph, name, feeds, fetches)
	if err != nil {
		entry.Err = err
		return entry
	}
	entry.Function = f
	for _, keys := range groups {
		first := keys[0]
		feed, _ := m.graph.Tensor(feeds[first]) // cannot fail: it was pruned at
		for _, i := range keys {
			entry.Defaults[i] = cmp.Or(entry.Defaults[i], impliedDefault(entry.Inputs[i], feed, f.Args[first], m.defaultBytes))
			entry.Inputs[i].IsOptional = entry.Defaults[i] != nil
		}
		if len(keys) > 1 && !f.Args[first].IsUnused() {
			shareArgument(entry, keys)
		}
	}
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
	if m.files.InitOp != "" {
		return initializers(m.graph, append([]string{m.files.InitOp}, m.initNodes...))
	}
	if len(m.initNodes) > 0 {
		return initializers(m.graph, m.initNodes)
	}
	return m.localInitializers(), nil
}

// localInitializers fills the tables and local variables that a signature reaches, for a model that names no init op.
// Those that only training used may well depend on files or placeholders that are not there.
func (m *savedModel) localInitializers() []*graph.Function {
	if len(m.files.LocalInitOps) == 0 {
		return nil
	}
	var users []*graph.Function
	for name := range m.files.Signatures {
		if entry := m.Entry(name); entry.Err == nil {
			users = append(users, entry.Function)
		}
	}
	isUsed := m.resourcesOf(users)
	// An initialiser's first input is what it fills.
	needed := slices.DeleteFunc(slices.Clone(m.files.LocalInitOps), func(name string) bool {
		n := m.graph.Node(name)
		return n == nil || n.NumInputs() > 0 && !isUsed[resourceName(n.Input(0).Node)]
	})
	f, err := m.graph.Prune("init", nil, nil, needed)
	if err != nil {
		return nil // One needs a placeholder, so only a call can run it.
	}
	return []*graph.Function{f}
}
