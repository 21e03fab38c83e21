package machine

import "slices"

// The file's read-only data is a table of masks, followed by the constants.
//
// The table is maskLanes lanes of ones and then as many of zeros, so that the mask of a tail of n
// lanes starts n lanes before its middle. AVX-512 has mask registers instead.
const (
	maskLanes  = 64
	maskMiddle = maskLanes * floatBytes
)

func (m *Machine) maskTable() []uint32 {
	if m.ISA == AVX512 {
		return nil
	}
	return append(slices.Repeat([]uint32{1<<32 - 1}, maskLanes), make([]uint32, maskLanes)...)
}

// constantLanes is how many copies of a constant are stored: only AVX-512 broadcasts for free.
func (m *Machine) constantLanes() int {
	if m.ISA == AVX512 {
		return 1
	}
	return m.Lanes
}

func (m *Machine) constant(bits Bits) source {
	i := slices.Index(m.constants, uint32(bits))
	if i < 0 {
		i = len(m.constants)
		m.constants = append(m.constants, uint32(bits))
	}
	offset := (len(m.maskTable()) + i*m.constantLanes()) * floatBytes
	return source{mem: &Mem{space: inConstants, offset: offset}, broadcast: m.ISA == AVX512}
}

// data returns the read-only data in 64-bit words.
func (m *Machine) data() []uint64 {
	lanes := m.maskTable()
	for _, bits := range m.constants {
		lanes = append(lanes, slices.Repeat([]uint32{bits}, m.constantLanes())...)
	}
	words := make([]uint64, (len(lanes)+1)/2)
	for i, bits := range lanes {
		words[i/2] |= uint64(bits) << (i % 2 * 32)
	}
	return words
}
