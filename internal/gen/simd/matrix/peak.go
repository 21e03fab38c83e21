package main

import "github.com/kfrt/kfrt/internal/gen/simd/machine"

// peak generates nothing but multiply-adds, in enough independent chains to fill any core's units.
func peak(m *machine.Machine) string {
	const chains = 12
	var d dispatcher
	d.add(chains, kernel(m, "multiplyAdds", "spin", func(args arguments) {
		sums, factor := m.Load(chains, machine.Const(0)), m.Load(1, machine.Splat(args.field("factor")))
		m.Repeat(args.load("rounds"), func() { m.MulAdd(sums, factor, factor, sums) })
		m.StoreFirst(args.field("total"), m.Fold(m.Add, sums))
	}))
	return d.source("peak"+m.Name, "spin")
}
