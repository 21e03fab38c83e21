package machine

import (
	"encoding/binary"
	"regexp"
	"strconv"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"golang.org/x/arch/arm64/arm64asm"
)

// What the generated code computes is tested in the packages that hold it.

func TestEncodingsDisassembleToTheirComments(t *testing.T) {
	m := New(NEON)
	m.Func("all", "func(p *float32)", func() {
		v := m.Vec(20)
		x, a, b := v.At(19), v.At(7), v.At(12)
		for _, apply := range []func(Vec){m.Exp, m.Log, m.Erfc, m.Gelu} {
			apply(x)
		}
		m.Sqrt(x, a)
		m.Floor(x, a)
		m.Or(x, a, b)
		m.ShiftBitsRight(x, a, 5)
		m.Select(x, a, Equal, b, a, b)
		m.Select(x, a, LessEqual, b, a, b)
		m.Transpose(v[:m.Lanes])
		for lane := range 2 * m.Lanes {
			m.MulAddLane(x, a, v[16:18], lane)
		}
		at := At(m.LoadInt(m.Arg("p")), 0)
		for _, format := range []Narrow{Uint8, Uint16, Float16} {
			m.LoadNarrow(format, x, at)
			m.StoreNarrow(format, at, x)
		}
	})
	text, err := m.backend.text()
	require.NoError(t, err)
	words := regexp.MustCompile(`WORD \$0x(\w+) // (.*)`).FindAllStringSubmatch(text, -1)
	require.NotEmpty(t, words)
	for _, match := range words {
		word, err := strconv.ParseUint(match[1], 16, 32)
		require.NoError(t, err)
		instruction, err := arm64asm.Decode(binary.LittleEndian.AppendUint32(nil, uint32(word)))
		require.NoError(t, err, match[2])
		assert.Equal(t, match[2], arm64asm.GNUSyntax(instruction))
	}
}

func TestScopesReleaseRegisters(t *testing.T) {
	for _, isa := range All {
		m := New(isa)
		m.Vec(1)
		m.Scope(func() {
			m.Vec(isa.Vectors - 1)
			assert.Panics(t, func() { m.Vec(1) })
		})
		assert.Equal(t, isa.Vectors-1, m.Spare())
	}
}

func TestAccumulatingNeedsNoSpareRegister(t *testing.T) {
	for _, isa := range All {
		m := New(isa)
		m.Func("full", "func()", func() {
			v := m.Vec(isa.Vectors)
			assert.NotPanics(t, func() { m.MulAdd(v[2:], v.At(0), v.At(1), v[2:]) })
		})
	}
}
