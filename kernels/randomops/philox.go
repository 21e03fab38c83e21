package randomops

import "math/bits"

// philox is a position in a stream of the counter-based generator Philox 4x32-10 (Salmon et al., 2011).
type philox struct {
	key uint64
	// low and high make up the 128-bit counter.
	low, high uint64
}

// skip returns the position that many blocks further on.
func (p philox) skip(blocks uint64) philox {
	var carry uint64
	p.low, carry = bits.Add64(p.low, blocks, 0)
	p.high += carry
	return p
}

// block returns the 128 random bits at the position.
func (p philox) block() [4]uint32 {
	const (
		rounds                   = 10
		multiplierA, multiplierB = 0xD2511F53, 0xCD9E8D57
		keyStepA, keyStepB       = 0x9E3779B9, 0xBB67AE85
	)
	keyA, keyB := uint32(p.key), uint32(p.key>>32)
	a := uint32(p.low)
	b := uint32(p.low >> 32)
	c := uint32(p.high)
	d := uint32(p.high >> 32)
	for range rounds {
		first := uint64(a) * multiplierA
		second := uint64(c) * multiplierB
		a = uint32(second>>32) ^ b ^ keyA
		b = uint32(second)
		c = uint32(first>>32) ^ d ^ keyB
		d = uint32(first)
		keyA, keyB = keyA+keyStepA, keyB+keyStepB
	}
	return [4]uint32{a, b, c, d}
}

func join(low, high uint32) uint64 { return uint64(high)<<32 | uint64(low) }

// scrambled turns a pair of seeds, which may be as plain as 0 and 1, into the start of a stream.
func scrambled(first, second uint64) philox {
	const scramblingKey = 0x02461e29_3ec8f720
	mixed := philox{scramblingKey, first, second}.block()
	return philox{key: join(mixed[0], mixed[1]), high: join(mixed[2], mixed[3])}
}

// words hands out a stream 32 bits at a time.
type words struct {
	position philox
	current  [4]uint32
	used     uint
}

func (w *words) next() uint32 {
	if w.used%4 == 0 {
		w.current, w.position = w.position.block(), w.position.skip(1)
	}
	word := w.current[w.used%4]
	w.used++
	return word
}
