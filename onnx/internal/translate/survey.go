package translate

import (
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"

	"github.com/kfrt/kfrt/onnx/internal/onnxpb"
	"github.com/kfrt/kfrt/status"
)

// survey counts the ops that a model needs, and finds all that are missing before any is translated.
type survey struct {
	*translator
	ops       map[string]int
	missing   map[missingOp]bool
	isVisited map[*onnxpb.Function]bool
	pending   []*onnxpb.Function
}

type missingOp struct {
	opKey
	version int
}

func (op missingOp) String() string {
	switch newest, isKnown := newestVersions[op.domain]; {
	case op.version == 0:
		return fmt.Sprintf("%s (%s, which the model does not import)", plain(op.name), plain(string(op.domain)))
	case isKnown && op.version > newest:
		return fmt.Sprintf("%s (%s, version %d; the newest known is %d)", plain(op.name), op.domain, op.version, newest)
	}
	return fmt.Sprintf("%s (%s, version %d)", plain(op.name), plain(string(op.domain)), op.version)
}

// plain quotes a name of the file's unless it is printable.
func plain(name string) string {
	if quoted := strconv.Quote(name); name == "" || quoted[1:len(quoted)-1] != name {
		return quoted
	}
	return name
}

func (t *translator) survey() *survey {
	s := &survey{translator: t, ops: map[string]int{}, missing: map[missingOp]bool{}, isVisited: map[*onnxpb.Function]bool{}}
	s.visit(t.plans.ofGraph(t.file.GetGraph()), t.imports)
	for ; len(s.pending) > 0; s.pending = s.pending[1:] {
		s.visit(t.plans.ofFunction(s.pending[0]), t.importsOf(s.pending[0]))
	}
	return s
}

func (s *survey) visit(p *plan, imports opsets) {
	for _, n := range p.nodes {
		key := keyOf(n)
		if key.domain == standard {
			s.ops[key.name]++
		} else {
			s.ops[string(key.domain)+"."+key.name]++
		}
		switch found := s.resolve(n, imports); {
		case found == implementation{}:
			s.missing[missingOp{key, imports[key.domain]}] = true
		case found.function != nil && !s.isVisited[found.function]:
			s.isVisited[found.function] = true
			s.pending = append(s.pending, found.function)
		}
		for _, attribute := range n.GetAttribute() {
			if g := attribute.GetG(); g != nil {
				s.visit(s.plans.ofGraph(g), imports)
			}
		}
	}
}

// missingOps is sorted.
func (s *survey) missingOps() (names []string) {
	for op := range maps.Keys(s.missing) {
		names = append(names, op.String())
	}
	slices.Sort(names)
	return names
}

func (s *survey) err() error {
	if len(s.missing) == 0 {
		return nil
	}
	return status.Errorf(status.NotFound, "missing ops: %s; register kernels for them under the names that onnx.OpName gives",
		strings.Join(s.missingOps(), ", "))
}
