package machine

import "slices"

// Tail is a mask of the first lanes of a few consecutive vectors.
type Tail struct {
	masks []int // AVX-512: a mask register for each vector
	reg   Reg   // AVX2: the address of the masks; NEON: the count
}

// Tail returns the mask of the first count lanes of width vectors. count lies in [0, width*Lanes]
// and may change afterwards. The Tail lasts until its scope ends. On AVX-512 it holds width of the 6
// mask registers, 4 at most, and briefly needs a general register; elsewhere it holds one of those.
func (m *Machine) Tail(count Reg, width int) *Tail {
	if width*m.Lanes > maskLanes {
		panic("machine: the tail is too wide")
	}
	return m.backend.tail(count, width)
}

// Fill sets the lanes of v that lie past tail to value. It does nothing if tail is nil.
func (m *Machine) Fill(v Vec, tail *Tail, value Operand) {
	if tail == nil {
		return
	}
	defer m.scope()()
	filler := m.sources(value, len(v), false)
	for i, r := range v {
		m.backend.fill(r, tail, i, filler(i).reg)
	}
}

// Fold combines all the lanes of v with op, and returns v's first register with the result in
// every lane. It destroys the other registers and needs a temporary.
func (m *Machine) Fold(op BinaryOp, v Vec) Vec {
	defer m.scope()()
	for len(v) > 1 {
		half := len(v) / 2
		op(v[:half], v[:half], v[len(v)-half:])
		v = v[:len(v)-half]
	}
	swapped := m.Vec(1)
	for distance := m.Lanes / 2; distance > 0; distance /= 2 {
		m.backend.swapLanes(swapped[0], v[0], distance)
		op(v, v, swapped)
	}
	return v
}

// SwapNeighbours exchanges each even lane with the next.
func (m *Machine) SwapNeighbours(dst, src Vec) {
	for i, r := range dst {
		m.backend.swapLanes(r, src[i], 1)
	}
}

// Transpose returns the columns of a square matrix of Lanes rows. The result reuses the registers
// of rows in another order, along with one more that it allocates.
func (m *Machine) Transpose(rows Vec) Vec {
	const block = 4 // lanes in 128 bits
	v, spare := slices.Clone(rows), m.temporary()
	mix := func(low, high vectorOp, distance int) {
		for i := range v {
			if i&distance == 0 {
				a, b := v[i], v[i+distance]
				m.backend.binary(low, spare, a, source{reg: b})
				m.backend.binary(high, b, a, source{reg: b})
				v[i], spare = spare, a
			}
		}
	}
	mix(opZipLow, opZipHigh, 1)
	mix(opZipLowPairs, opZipHighPairs, 2)
	for i := 0; i < len(v); i += block {
		v[i+1], v[i+2] = v[i+2], v[i+1]
	}
	for distance := block; distance < m.Lanes; distance *= 2 {
		mix(opEvenBlocks, opOddBlocks, distance)
	}
	return v
}
