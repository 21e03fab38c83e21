package engine

import (
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"slices"
	"sync"

	"github.com/kfrt/kfrt/savedmodel"
)

// Load reads the model at a path: a SavedModel's folder or its saved_model.pb, a folder of numbered
// versions, or a GraphDef, binary or text. It restores a SavedModel's checkpoint, runs its init op and
// compiles its default signature; the others are compiled when first used. If ops are missing, the error
// is NotFound and lists them all.
//
// Of numbered versions it takes the highest that is whole, and logs a warning for each that it passes over.
func Load(path string, options ...Option) (*Model, error) {
	return loadNewest(options, listVersions(os.DirFS(path), "."), func(child string) opener {
		if child == "" {
			return pathOpener(path)
		}
		return pathOpener(filepath.Join(path, child))
	})
}

// LoadFS is [Load] for the file or folder of that name in fsys, which may be an [embed.FS].
func LoadFS(fsys fs.FS, name string, options ...Option) (*Model, error) {
	return loadNewest(options, listVersions(fsys, path.Clean(name)), func(child string) opener {
		return func(tags []string) (*savedmodel.Model, error) {
			return savedmodel.OpenFS(fsys, path.Join(name, child), tags...)
		}
	})
}

// opener reads a model's files.
type opener func(tags []string) (*savedmodel.Model, error)

func load(options []Option, open opener) (*Model, error) {
	m, err := newModel(options, open)
	if err != nil {
		return nil, err
	}
	if _, err := m.find(""); err == nil && m.graph == nil {
		if _, err := m.bind("", nil, nil); err != nil {
			_ = m.Close()
			return nil, err
		}
	}
	return m, nil
}

func openSource(options []Option, open opener) (*config, *source, error) {
	config, err := newConfig(options)
	if err != nil {
		return nil, nil, err
	}
	files, err := open(config.tags)
	if err != nil {
		return nil, nil, err
	}
	s, err := importSource(files, config)
	return config, s, err
}

// newModel does all but compile.
func newModel(options []Option, open opener) (*Model, error) {
	config, s, err := openSource(options, open)
	if err != nil {
		return nil, err
	}
	cuts, err := s.cutSignatures(config.signatures)
	if err != nil {
		return nil, err
	}
	core, err := newCore(config, s.files.FS)
	if err != nil {
		return nil, err
	}
	m := &Model{core: core}
	if !s.files.IsSavedModel {
		m.graph, m.served = s.graph, []*served{{Signature: guessSignature(s.graph)}}
		return m, nil
	}
	if err := core.initialize(s, cuts); err != nil {
		_ = core.close()
		return nil, err
	}
	m.serve(cuts)
	return m, nil
}

// serve sets up a SavedModel's signatures, to be compiled on first use.
func (m *Model) serve(cuts []*cut) {
	var distinct []*cut
	for _, c := range cuts {
		recent := m.served[max(len(m.served)-twinCandidates, 0):]
		if i := slices.IndexFunc(recent, func(s *served) bool { return c.isTwinOf(s.cut) }); i >= 0 {
			m.served = append(m.served, &served{Signature: c.Signature, cut: recent[i].cut, callable: recent[i].callable})
			continue
		}
		distinct = append(distinct, c)
		m.served = append(m.served, &served{Signature: c.Signature, cut: c, callable: sync.OnceValues(func() (*Callable, error) {
			compiled, err := m.cache.get(c.Name, func() (*compiled, error) { return m.compileCut(c) })
			if err != nil {
				return nil, err
			}
			return bindAll(compiled), nil
		})})
	}
	m.freezer = newFreezer(&m.core.env.Resources, distinct)
}

// compileCut optimises and compiles a cut, and takes its function from it.
func (m *Model) compileCut(c *cut) (*compiled, error) {
	if c.err != nil {
		return nil, c.err
	}
	f, config := c.function, m.core.passConfig()
	c.function, config.ArgShapes = nil, c.argumentShapes()
	if m.freezer != nil {
		config.Frozen = m.freezer.value
	}
	if err := m.core.optimize(f, config); err != nil {
		return nil, err
	}
	survey := m.core.executor.Survey(f)
	c.changesState = m.core.changesState(f, survey)
	if m.freezer != nil {
		m.freezer.settle(f, survey)
	}
	compiled, err := m.core.compile(f)
	if err == nil {
		compiled.cut = c
	}
	return compiled, err
}
