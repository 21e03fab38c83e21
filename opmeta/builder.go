package opmeta

import (
	"errors"
	"fmt"
	"path/filepath"
	"runtime"
	"slices"

	"github.com/kfrt/kfrt/status"
)

// Builder collects the specs of an op. They may come in any order, and are
// parsed by [Builder.Build].
type Builder struct {
	name                   string
	inputs, outputs, attrs []string
	stateful, commutative  bool
	behavior               Behavior
	caller                 [1]uintptr // resolved to a line only for an error
}

// Op starts the signature of an op.
func Op(name string) *Builder {
	b := &Builder{name: name}
	runtime.Callers(2, b.caller[:])
	return b
}

// Input adds inputs, such as "values: N * T".
func (b *Builder) Input(specs ...string) *Builder {
	b.inputs = append(b.inputs, specs...)
	return b
}

// Output adds outputs, such as "sum: T".
func (b *Builder) Output(specs ...string) *Builder {
	b.outputs = append(b.outputs, specs...)
	return b
}

// Attr adds attributes, such as "N: int >= 1" or "T: {float, double} = DT_FLOAT".
func (b *Builder) Attr(specs ...string) *Builder {
	b.attrs = append(b.attrs, specs...)
	return b
}

// Stateful marks an op that has a side effect or reads state.
func (b *Builder) Stateful() *Builder {
	b.stateful = true
	return b
}

// Commutative marks an op whose inputs may be swapped.
func (b *Builder) Commutative() *Builder {
	b.commutative = true
	return b
}

// Build parses the specs. An error names the spec, and the line that called [Op].
func (b *Builder) Build() (*Meta, error) {
	m, err := b.build()
	if err != nil {
		return nil, status.Errorf(status.InvalidArgument, "op %q at %s: %w", b.name, b.where(), err)
	}
	return m, nil
}

func (b *Builder) where() string {
	frame, _ := runtime.CallersFrames(b.caller[:]).Next()
	return fmt.Sprintf("%s:%d", filepath.Base(frame.File), frame.Line)
}

func (b *Builder) build() (*Meta, error) {
	if s := (scanner{rest: b.name}); b.name == "" || s.word() != b.name {
		return nil, errors.New("a name is made of letters, digits and underscores")
	}
	m := &Meta{Name: b.name, IsStateful: b.stateful, IsCommutative: b.commutative, Behavior: b.behavior}
	m.Attrs = make([]AttrDef, 0, len(b.attrs))
	for _, spec := range b.attrs {
		def, err := parseAttr(spec)
		if err != nil {
			return nil, fmt.Errorf("attribute %q: %w", spec, err)
		}
		if _, taken := m.Attr(def.Name); taken {
			return nil, fmt.Errorf("attribute %q is declared twice", def.Name)
		}
		m.Attrs = append(m.Attrs, def)
	}
	var err error
	if m.Inputs, err = parseArgs(m, "input", b.inputs); err != nil {
		return nil, err
	}
	if m.Outputs, err = parseArgs(m, "output", b.outputs); err != nil {
		return nil, err
	}
	return m, nil
}

func parseArgs(m *Meta, role string, specs []string) ([]Arg, error) {
	args := make([]Arg, 0, len(specs))
	for _, spec := range specs {
		arg, err := parseArg(m, spec)
		if err != nil {
			return nil, fmt.Errorf("%s %q: %w", role, spec, err)
		}
		if slices.ContainsFunc(args, func(a Arg) bool { return a.Name == arg.Name }) {
			return nil, fmt.Errorf("%s %q is declared twice", role, arg.Name)
		}
		args = append(args, arg)
	}
	return args, nil
}
