package mathops

import "github.com/kfrt/kfrt/kernels/internal/kernelkit"

func asInteger(holds bool) int32 {
	if holds {
		return 1
	}
	return 0
}

func (r *loopRegisters) run(steps []step) {
	for i := range steps {
		switch s := &steps[i]; {
		case s.opcode >= lessFloats:
			r.runMixed(s)
		case s.opcode >= addIntegers:
			r.integers[s.dst] = s.opcode.onIntegers(r.integers[s.x], r.integers[s.y])
		case s.opcode != noOpcode && r.width <= maxQuadElements:
			for lane, quads := 0, r.width/4; lane < quads; lane++ {
				s.opcode.onQuads(&r.quads[s.dst*quads+lane], &r.quads[s.x*quads+lane], &r.quads[s.y*quads+lane])
			}
		case s.unary != nil:
			s.unary(r.of(s.dst), r.of(s.x))
		default:
			s.binary.Vectors(r.of(s.dst), r.of(s.x), r.of(s.y))
		}
	}
}

func (code opcode) onIntegers(x, y int32) int32 {
	switch code {
	case addIntegers:
		return x + y
	case subIntegers:
		return x - y
	case mulIntegers:
		return x * y
	case maxIntegers:
		return max(x, y)
	case minIntegers:
		return min(x, y)
	case lessIntegers:
		return asInteger(x < y)
	case lessEqualIntegers:
		return asInteger(x <= y)
	case equalIntegers:
		return asInteger(x == y)
	case notEqualIntegers:
		return asInteger(x != y)
	case notInteger:
		return 1 - x
	}
	return x
}

func (r *loopRegisters) runMixed(s *step) {
	switch {
	case s.opcode == copyFloats && r.width == 4:
		r.quads[s.dst] = r.quads[s.x]
	case s.opcode == copyFloats:
		copy(r.of(s.dst), r.of(s.x))
	case s.opcode == toFloat:
		kernelkit.Fill(r.of(s.dst), float32(r.integers[s.x]))
	default:
		r.integers[s.dst] = asInteger(s.opcode.compare(r.floats[s.x*r.width], r.floats[s.y*r.width]))
	}
}

// compare reads denormals as zero, as the comparison ops do.
func (code opcode) compare(x, y float32) bool {
	flush := func(v float32) float32 {
		if -0x1p-126 < v && v < 0x1p-126 {
			return 0
		}
		return v
	}
	x, y = flush(x), flush(y)
	switch code {
	case lessFloats:
		return x < y
	case lessEqualFloats:
		return x <= y
	case equalFloats:
		return x == y
	}
	return x != y
}
