package engine

import (
	"context"
	"io/fs"
	"slices"

	"github.com/kfrt/kfrt/graph"
	"github.com/kfrt/kfrt/internal/frontend"
	"github.com/kfrt/kfrt/internal/frontend/tensorflow"
	"github.com/kfrt/kfrt/status"
)

// Load reads the model at a path: a SavedModel's folder or its saved_model.pb, a folder of numbered
// versions, or a GraphDef, binary or text. It restores a SavedModel's checkpoint, runs its init op and
// compiles its default signature; the others are compiled when first used. If ops are missing, the error
// is NotFound and lists them all. With package onnx linked, it also reads ONNX files.
//
// Of numbered versions it takes the highest that is whole, and logs a warning for each that it passes over.
func Load(path string, options ...Option) (*Model, error) {
	return loadNewest(frontend.Location{Name: path}, options)
}

// LoadFS is [Load] for the file or folder of that name in fsys, which may be an [embed.FS].
func LoadFS(fsys fs.FS, name string, options ...Option) (*Model, error) {
	if fsys == nil {
		return nil, status.Errorf(status.InvalidArgument, "model %q: the file system is nil", name)
	}
	return loadNewest(frontend.Location{FS: fsys, Name: name}, options)
}

func load(location frontend.Location, config *config) (*Model, error) {
	m, err := newModel(location, config)
	if err != nil {
		return nil, err
	}
	if _, err := m.find(""); err != nil || m.graph != nil {
		return m, nil //nolint:nilerr // A model need not have a default signature.
	}
	if _, err := m.bind(config.loadContext, "", nil, nil); err != nil {
		_ = m.Close()
		return nil, err
	}
	return m, nil
}

// open reads a model's graph.
func open(location frontend.Location, config *config) (frontend.Model, error) {
	format := frontend.Claiming(location)
	if format == nil {
		format = tensorflow.Format{}
	}
	options := frontend.Options{Library: config.newLibrary(), Tags: config.tags, InitNodes: config.initNodes, Kernels: config.kernels}
	return format.Open(config.loadContext, location, options)
}

// entriesOf returns the named signatures of a model, or all if there are no names, sorted.
func entriesOf(source frontend.Model, names []string) ([]*frontend.Entry, error) {
	all := source.SignatureNames()
	names = slices.DeleteFunc(slices.Clone(names), func(name string) bool { return name == "" })
	if len(names) == 0 {
		names = all
	}
	var entries []*frontend.Entry
	for _, name := range slices.Compact(slices.Sorted(slices.Values(names))) {
		if !slices.Contains(all, name) {
			return nil, noSuchSignature(name, all)
		}
		entries = append(entries, source.Entry(name))
	}
	return entries, nil
}

// newModel does all but compile.
func newModel(location frontend.Location, config *config) (*Model, error) {
	source, err := open(location, config)
	if err != nil {
		return nil, err
	}
	if err := config.checkCalibration(location); err != nil {
		return nil, err
	}
	entries, err := entriesOf(source, config.signatures)
	if err != nil {
		return nil, err
	}
	core, err := newCore(config, source.Files())
	if err != nil {
		return nil, err
	}
	if err := core.initialize(source, entries); err != nil {
		_ = core.close()
		return nil, err
	}
	m := &Model{core: core, location: location}
	if g, ok := source.(frontend.Graph); ok {
		m.graph = g
		m.served = []*served{{Signature: signatureOf(g.Signature())}}
	} else {
		m.serve(entries)
	}
	return m, nil
}

// serve sets up the signatures, to be compiled on first use.
func (m *Model) serve(entries []*frontend.Entry) {
	var functions []*graph.Function
	for _, entry := range entries {
		s := &served{Signature: signatureOf(entry.Signature)}
		recent := m.served[max(len(m.served)-twinCandidates, 0):]
		if i := slices.IndexFunc(recent, func(other *served) bool { return areTwins(entry, other.source) }); i >= 0 {
			s.lazyProgram = recent[i].lazyProgram
		} else {
			s.lazyProgram = &lazyProgram{source: entry}
			functions = append(functions, entry.Function)
		}
		m.served = append(m.served, s)
	}
	m.freezer = newFreezer(&m.core.env.Resources, functions)
}

// compileEntry optimises and compiles an entry's function. It takes the function from the entry, unless ctx
// ends first.
func (m *Model) compileEntry(ctx context.Context, entry *frontend.Entry) (*compiled, error) {
	if entry.Err != nil {
		return nil, entry.Err
	}
	if entry.WithDefaults != nil {
		return m.compileWithDefaults(ctx, entry)
	}
	point := entryPointOf(entry)
	config := m.core.passConfig()
	config.ArgShapes = point.argumentShapes()
	if m.freezer != nil {
		config.Frozen = m.freezer.value
	}
	f := entry.Function.Clone()
	if err := m.core.optimize(ctx, f, config); err != nil {
		return nil, err
	}
	entry.Function = nil // It holds the weights of a frozen graph.
	survey := m.core.executor.Survey(f)
	point.changesState = m.core.changesState(f, survey)
	if m.freezer != nil {
		m.freezer.settle(f, survey)
	}
	result, err := m.core.compile(f, point)
	entry.Err = err
	return result, err
}
