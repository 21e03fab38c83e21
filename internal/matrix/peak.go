package matrix

// spinChains is the count of vectors that the assembly adds to in each round.
const spinChains = 12

// spin is the arguments of the kernel that measures the arithmetic peak.
type spin struct {
	rounds        int
	factor, total float32
}

// MultiplyAdds does nothing but add factor² to every lane of a few vectors, for a positive count of rounds.
// Benchmarks time it to learn a core's peak. It returns the count of multiply-adds, and the sum of the lanes.
func (k *Kernels) MultiplyAdds(rounds int, factor float32) (count int, total float32) {
	s, count := spin{rounds: rounds, factor: factor}, rounds*spinChains*k.Lanes
	if k.isa != scalar {
		vectorPeak(k.isa, spinChains, &s)
		return count, s.total
	}
	for range count {
		s.total += s.factor * s.factor
	}
	return count, s.total
}
