package shapes

import (
	"slices"

	"github.com/kfrt/kfrt/graph"
	"github.com/kfrt/kfrt/opmeta"
)

// maxRounds bounds the search for what a loop keeps. Each round gives up at least one size.
const maxRounds = 8

func init() {
	register(argument, graph.OpArg)
	register(func(s site) Fact { return constantFact(s.node.Output(0).Constant()) }, "Const")
	register(func(s site) Fact { return s.shapeAttr("shape") }, "_KfrtPacked")
	register(func(s site) Fact { return s.in(0) }, "Identity", "StopGradient", "PreventGradient", "Snapshot", "PlaceholderWithDefault")
	register(merge, "Merge")
	listRules["IdentityN"] = site.inputs
	listRules["Switch"] = func(s site) []Fact { return []Fact{s.in(0), s.in(0)} }
	for _, op := range []string{"If", "StatelessIf", "Case", "StatelessCase"} {
		listRules[op] = conditional
	}
	for _, op := range []string{"While", "StatelessWhile"} {
		listRules[op] = loop
	}
}

func argument(s site) Fact {
	if index := s.intAttr("index"); index >= 0 && index < len(s.args) {
		return s.args[index]
	}
	return Fact{}
}

func merge(s site) Fact {
	if slices.ContainsFunc(s.node.Inputs(), func(o graph.Output) bool { return o.Is("NextIteration") }) {
		return Fact{}
	}
	fact := s.in(0)
	for _, other := range s.inputs() {
		fact = join(fact, other)
	}
	return fact.shape()
}

// results infers a nested function. It returns nil if it cannot.
func (s *Solver) results(f *graph.Function, args []Fact) []Fact {
	if f == nil || f.Len() > s.spareVisits {
		return nil
	}
	s.spareVisits -= f.Len()
	order, err := f.Order()
	if err != nil {
		return nil
	}
	table := s.NewTable(args)
	for _, n := range order {
		table.Visit(n)
	}
	facts := make([]Fact, len(f.Rets))
	for i, ret := range f.Rets {
		facts[i] = table.Of(ret.Input(0))
	}
	return facts
}

// conditional tells nothing of values: to fold one would drop a branch that may fail.
func conditional(s site) []Fact {
	var facts []Fact
	for _, branch := range s.node.Functions() {
		results := s.results(s.function(branch), s.inputs()[1:])
		if results == nil || facts != nil && len(results) != len(facts) {
			return nil
		}
		if facts == nil {
			facts = results
		}
		for i := range facts {
			facts[i] = join(facts[i], results[i])
			facts[i].Values = nil
		}
	}
	return facts
}

func loop(s site) []Fact {
	var body opmeta.Func
	if s.node.Attrs().Get("body", &body) != nil {
		return nil
	}
	return s.LoopVariables(s.function(body), s.inputs())
}

// LoopVariables returns what holds of a loop's variables before every iteration and after the last,
// given their first values. It assumes that the body keeps all, and gives up what it does not.
func (s *Solver) LoopVariables(body *graph.Function, first []Fact) []Fact {
	kept := slices.Clone(first)
	for range maxRounds {
		args := make([]Fact, len(kept))
		for i, fact := range kept {
			args[i] = s.settle(fact)
		}
		results := s.results(body, args)
		if len(results) != len(kept) {
			break
		}
		stable := true
		for i, fact := range kept {
			kept[i] = join(fact, results[i])
			stable = stable && kept[i].equal(fact)
		}
		if stable {
			return args
		}
	}
	return make([]Fact, len(first))
}
