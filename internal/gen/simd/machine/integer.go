package machine

// Set copies or loads src into dst.
func (m *Machine) Set(dst Reg, src Int) {
	if src != Int(dst) {
		m.backend.set(dst, src)
	}
}

// LoadInt allocates a general register and sets it to src.
func (m *Machine) LoadInt(src Int) Reg {
	r := m.Reg()
	m.Set(r, src)
	return r
}

// StoreInt writes the 64 bits of src.
func (m *Machine) StoreInt(at Mem, src Reg) { m.backend.storeInt(at, src) }

// Address sets dst to the address itself.
func (m *Machine) Address(dst Reg, at Mem) { m.backend.address(dst, at) }

// Advance moves a pointer by a number of float32 elements. If that is a Mem, it needs a free register.
func (m *Machine) Advance(pointer Reg, elements Int) {
	defer m.scope()()
	switch elements := elements.(type) {
	case Imm:
		m.AddInt(pointer, pointer, elements*floatBytes)
	case Reg:
		m.Address(pointer, At(pointer, 0).Indexed(elements, floatBytes))
	case Mem:
		m.Advance(pointer, m.LoadInt(elements))
	}
}

// AddInt sets dst to a+b. Here and in the other integer operations, b may involve dst only if a is dst.
func (m *Machine) AddInt(dst, a Reg, b Int) { m.backend.integer(intAdd, dst, a, b) }

// SubInt sets dst to a-b.
func (m *Machine) SubInt(dst, a Reg, b Int) { m.backend.integer(intSub, dst, a, b) }

// MulInt sets dst to a*b.
func (m *Machine) MulInt(dst, a Reg, b Int) { m.backend.integer(intMul, dst, a, b) }

// AndInt sets dst to a&b.
func (m *Machine) AndInt(dst, a Reg, b Int) { m.backend.integer(intAnd, dst, a, b) }

// ShiftLeft sets dst to a<<count.
func (m *Machine) ShiftLeft(dst, a Reg, count Imm) { m.backend.integer(intShiftLeft, dst, a, count) }

// ShiftRight sets dst to a>>count, keeping the sign.
func (m *Machine) ShiftRight(dst, a Reg, count Imm) { m.backend.integer(intShiftRight, dst, a, count) }

// SetIf copies src into dst if "a cond b" holds, without a branch.
func (m *Machine) SetIf(dst, src, a Reg, cond Cond, b Int) { m.backend.setIf(dst, src, cond, a, b) }

// Cache is a level of the data cache.
type Cache int

// The cache levels.
const (
	L1 Cache = iota
	L2
)

// Prefetch asks for the line at an address, which need not be valid.
func (m *Machine) Prefetch(at Mem, level Cache) { m.backend.prefetch(at, level) }
