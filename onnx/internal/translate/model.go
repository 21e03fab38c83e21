package translate

import (
	"context"
	"maps"
	"slices"

	"github.com/kfrt/kfrt/graph"
	"github.com/kfrt/kfrt/internal/frontend"
	"github.com/kfrt/kfrt/onnx/internal/emit"
	"github.com/kfrt/kfrt/onnx/internal/modelfile"
	"github.com/kfrt/kfrt/onnx/internal/onnxpb"
	"github.com/kfrt/kfrt/opmeta"
	"github.com/kfrt/kfrt/status"
	"github.com/kfrt/kfrt/tensor"
)

const signatureName = "serving_default"

// translator is what all the scopes of a model share.
type translator struct {
	*emit.Session
	file      *modelfile.File
	decoder   *modelfile.Decoder
	imports   opsets
	functions map[functionKey]*onnxpb.Function
	plans     planner
	types     map[value]valueType
	// wide and wideTensors hold the float32 forms of 16-bit floats.
	wide        map[value]value
	wideTensors map[*tensor.Tensor]*tensor.Tensor
}

type functionKey struct {
	opKey
	overload string
}

// Model translates a model. If that fails the entry has an error, and as much of the signature as could be read.
func Model(ctx context.Context, file *modelfile.File, options frontend.Options) frontend.Entry {
	entry := frontend.Entry{Signature: frontend.Signature{Name: signatureName}}
	session, err := emit.NewSession(ctx, options.Library, options.Kernels)
	if err != nil {
		entry.Err = err
		return entry
	}
	defer session.Close()
	t := &translator{
		Session: session, file: file, decoder: modelfile.NewDecoder(file.Folder, options.Library.Limits()),
		imports: opsetsOf(file.GetOpsetImport()), functions: map[functionKey]*onnxpb.Function{}, plans: planner{},
		types: map[value]valueType{}, wide: map[value]value{}, wideTensors: map[*tensor.Tensor]*tensor.Tensor{},
	}
	for _, f := range file.GetFunctions() {
		t.functions[functionKey{opKey{domainOf(f.GetDomain()), f.GetName()}, f.GetOverload()}] = f
	}
	entry.Err = emit.Catch(func() { t.fill(&entry) })
	if entry.Err != nil {
		entry.Function = nil
	}
	return entry
}

func (t *translator) fill(entry *frontend.Entry) {
	inputs := t.inputs()
	outputs := sortedByName(t.file.GetGraph().GetOutput())
	entry.Inputs = describeInputs(inputs)
	entry.Outputs = mapped(outputs, describe)
	survey := t.survey()
	entry.Ops = survey.ops
	entry.Missing = survey.missingOps()
	emit.Check(survey.err())
	emit.Require(len(outputs) > 0, "the graph has no outputs")

	entry.Function = t.mainFunction(inputs, entry.Outputs, true)
	if slices.ContainsFunc(inputs, input.isOptional) {
		// An initialiser may be one that an op needs to know, such as its axes. It then stays a constant.
		withDefaults := entry.Function
		err := emit.Catch(func() { entry.Function = t.mainFunction(inputs, entry.Outputs, false) })
		if status.CodeOf(err) == status.Unimplemented {
			inputs = slices.DeleteFunc(inputs, input.isOptional)
			entry.Inputs = describeInputs(inputs)
			entry.Function = t.mainFunction(inputs, entry.Outputs, true)
		} else {
			emit.Check(err)
			entry.WithDefaults = withDefaults
		}
	}
	entry.Defaults = mapped(inputs, func(in input) *tensor.Tensor { return in.byDefault })
}

// mainFunction translates the model's graph, and corrects the description of its outputs.
func (t *translator) mainFunction(inputs []input, outputs []frontend.TensorInfo, usesDefaults bool) *graph.Function {
	g := t.file.GetGraph()
	b := t.NewBuilder(signatureName)
	s := (&scope{translator: t, imports: t.imports}).inner(b)
	s.outer = nil
	s.declareGraph(g)
	var open []opmeta.Dim
	for _, in := range inputs {
		dtype, kind, err := typeOf(in.message.GetType())
		emit.Check(status.Annotate(err, "input %q", in.Name))
		arg := b.Arg(in.Name, dtype, opmeta.FactOfShape(in.Shape))
		t.types[arg] = kind
		open = append(open, b.Fact(arg).Dims...)
		if !in.isOptional() || !usesDefaults {
			s.values[in.Name] = arg
		}
	}
	names := mapped(outputs, func(info frontend.TensorInfo) string { return info.Name })
	results := s.run(t.plans.ofGraph(g), names)
	for i, result := range results {
		emit.Require(isGiven(result), "an output has no name")
		if bits := t.types[result].bits; bits != 0 {
			refuse("output %q, of %d-bit integers,", names[i], bits)
		}
		correct(&outputs[i], result.DType(), b.Fact(result), open)
	}
	return b.Finish(names, results...)
}

// implementation is what a node's op stands for. At most one field is set.
type implementation struct {
	custom   *opmeta.Meta
	function *onnxpb.Function
	builtin  *definition
}

func (t *translator) resolve(n *onnxpb.Node, imports opsets) implementation {
	key := keyOf(n)
	if meta, ok := t.Library.Ops().Lookup(CustomOpName(string(key.domain), key.name)); ok {
		return implementation{custom: meta}
	}
	if f := t.functions[functionKey{key, n.GetOverload()}]; f != nil {
		return implementation{function: f}
	}
	return implementation{builtin: definitionOf(key, imports[key.domain])}
}

// importsOf lets a function use the domains that only the model imports.
func (t *translator) importsOf(f *onnxpb.Function) opsets {
	imports := maps.Clone(t.imports)
	maps.Copy(imports, opsetsOf(f.GetOpsetImport()))
	return imports
}
