package machine

import (
	"fmt"
	"math/bits"
)

// ISA describes an instruction set.
type ISA struct {
	Name    string // the suffix of its functions' names
	Arch    string // its GOARCH
	Lanes   int    // float32 lanes in a register
	Vectors int    // vector registers
	ByLane  bool   // whether [Machine.MulAddLane] exists
}

// The instruction sets.
var (
	AVX512 = ISA{Name: "AVX512", Arch: "amd64", Lanes: 16, Vectors: 32}
	AVX2   = ISA{Name: "AVX2", Arch: "amd64", Lanes: 8, Vectors: 16}
	NEON   = ISA{Name: "NEON", Arch: "arm64", Lanes: 4, Vectors: 32, ByLane: true}

	All = []ISA{AVX512, AVX2, NEON}
)

// Bytes returns the size of a vector register.
func (isa ISA) Bytes() int { return isa.Lanes * floatBytes }

const floatBytes = 4

// Machine generates one assembly file and its Go declarations.
type Machine struct {
	ISA
	backend   backend
	functions []*function
	current   *function
	constants []uint32

	vectors, integers, masks pool
}

// New returns an empty Machine. It has 14 general registers on amd64 and 23 on arm64.
func New(isa ISA) *Machine {
	m := &Machine{ISA: isa, vectors: pool{kind: "vector", size: isa.Vectors}}
	if isa == NEON {
		m.backend = &arm64{m: m}
		m.integers = pool{kind: "general", size: len(arm64Integers)}
	} else {
		m.backend = &amd64{m: m}
		m.integers = pool{kind: "general", size: len(amd64Integers)}
		m.masks = pool{kind: "mask", size: len(amd64Masks)}
	}
	return m
}

// Vec allocates width vector registers.
func (m *Machine) Vec(width int) Vec {
	v := make(Vec, width)
	for i := range v {
		v[i] = m.temporary()
	}
	return v
}

// Reg allocates a general register.
func (m *Machine) Reg() Reg { return Reg(m.integers.take() + 1) }

// Free releases vector registers before their scope ends.
func (m *Machine) Free(vecs ...Vec) {
	for _, v := range vecs {
		for _, r := range v {
			m.vectors.release(int(r))
		}
	}
}

// FreeReg releases general registers before their scope ends.
func (m *Machine) FreeReg(regs ...Reg) {
	for _, r := range regs {
		m.integers.release(int(r) - 1)
	}
}

// Spare returns the number of free vector registers.
func (m *Machine) Spare() int { return m.vectors.size - bits.OnesCount64(m.vectors.used) }

// Scope runs body and then releases the registers and tails that it allocated.
func (m *Machine) Scope(body func()) {
	defer m.scope()()
	body()
}

func (m *Machine) scope() (end func()) {
	vectors, integers, masks := m.vectors.used, m.integers.used, m.masks.used
	return func() {
		m.vectors.used &= vectors
		m.integers.used &= integers
		m.masks.used &= masks
	}
}

func (m *Machine) temporary() register { return register(m.vectors.take()) }

// pool hands out the registers of one kind, lowest first.
type pool struct {
	kind string
	size int
	used uint64
}

func (p *pool) take() int {
	i := bits.TrailingZeros64(^p.used)
	if i >= p.size {
		panic(fmt.Sprintf("machine: all %d %s registers are in use", p.size, p.kind))
	}
	p.used |= 1 << i
	return i
}

func (p *pool) release(i int) { p.used &^= 1 << i }
