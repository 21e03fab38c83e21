package opmeta

import (
	"testing"

	"github.com/stretchr/testify/assert"
)

func TestProductsOfSymbolsCancel(t *testing.T) {
	s := NewSymbols()
	batch, length := s.fresh(), s.fresh()
	whole := s.Product(batch, Known(6), length)
	assert.Equal(t, s.Product(Known(2), length, Known(3), batch), whole)
	assert.Equal(t, s.Product(length, Known(2)), s.Quotient(whole, s.Product(batch, Known(3))))
	assert.Equal(t, Unknown, s.Quotient(whole, Known(4)))
	assert.Equal(t, Unknown, s.Quotient(batch, length))
	assert.Equal(t, Unknown, s.Product(Known(1<<30), Known(1<<30), Known(1<<30)))
	assert.Equal(t, Unknown, s.Product(batch, Known(-1)), "a symbol never stands for a negative number")
}

func TestBroadcastingTwiceChangesNothing(t *testing.T) {
	s := NewSymbols()
	a, b := Shaped(s.fresh(), Known(1)), Shaped(s.fresh(), Known(3))
	both := s.Broadcast(a, b)
	assert.False(t, both.SameShape(b), "either batch may be the one of size 1")
	assert.True(t, both.SameShape(s.Broadcast(b, both)))
}

func TestEqualSumsHaveOneSymbol(t *testing.T) {
	s := NewSymbols()
	past := s.fresh()
	assert.Equal(t, s.Sum(past, Known(1)), s.Sum(Known(1), past))
	assert.NotEqual(t, s.Sum(past, Known(1)), s.Sum(past, Known(2)))
	assert.Equal(t, Known(0), s.Difference(past, past))
	assert.Equal(t, Unknown, s.Difference(past, Known(1)), "it may be negative")
}

func TestSplice(t *testing.T) {
	x := Shaped(Known(2), Known(3))
	assert.Equal(t, "[2,7]", x.Splice(-1, 1, Known(7)).String())
	assert.Equal(t, "[2,3,7]", x.Splice(-1, 0, Known(7)).String())
	assert.Equal(t, "[3]", x.Splice(0, 1).String())
	assert.Equal(t, "[...]", x.Splice(1, 2).String())
	assert.Equal(t, "[...]", Fact{}.Splice(0, 0, Known(1)).String())
}
