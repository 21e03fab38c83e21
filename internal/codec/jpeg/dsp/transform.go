package dsp

import "math"

// Block is the 8×8 quantized coefficients of one DCT, row by row.
type Block [64]int16

// Transform dequantizes blocks and turns each into a square of samples.
type Transform struct {
	factors Block
	size    int
	isFast  bool
}

// NewTransform returns the transform to squares of size 1, 2, 4 or 8. Only the last has a fast form.
func NewTransform(quantizers *[64]uint16, size int, accurate bool) Transform {
	t := Transform{size: size, isFast: size == 8 && !accurate}
	for i, q := range quantizers {
		t.factors[i] = int16(q)
		if t.isFast {
			t.factors[i] = int16((int64(q)*fastScales[i] + 1<<11) >> 12)
		}
	}
	return t
}

// fastScales holds the multiplications that the fast transform leaves to dequantization, with 14 bits of fraction.
var fastScales = func() (scales [64]int64) {
	along := func(frequency int) float64 {
		if frequency == 0 {
			return 1
		}
		return math.Sqrt2 * math.Cos(float64(frequency)*math.Pi/16)
	}
	for i := range scales {
		scales[i] = int64(math.Round(along(i/8) * along(i%8) * (1 << 14)))
	}
	return scales
}()

// Inverse writes the squares of blocks side by side, in rows that are stride bytes apart.
func (k *Kernels) Inverse(t *Transform, dst []byte, stride int, blocks []Block) {
	twin, assembly := accurateGo, k.accurate
	switch {
	case t.isFast:
		twin, assembly = fastGo, k.fast
	case t.size == 4:
		twin = halfGo
	case t.size == 2:
		twin = quarterGo
	case t.size == 1:
		twin = eighthGo
	}
	if steps, covered := k.split(8 * len(blocks)); steps > 0 && t.size == 8 {
		_ = dst[:stride][covered-1]
		_ = dst[7*stride+covered-1]
		assembly(&dst[0], stride, &blocks[0], &t.factors, steps)
		dst = dst[covered:]
		blocks = blocks[covered/8:]
	}
	for i := range blocks {
		twin(dst[i*t.size:], stride, &blocks[i], &t.factors)
	}
}

// column returns a column of a block, dequantized, and whether it has only its first value.
func column(dst *[8]int16, block, factors *Block, x int) (isFlat bool) {
	x &= 7
	dst[0] = block[x] * factors[x]
	dst[1] = block[x+8] * factors[x+8]
	dst[2] = block[x+16] * factors[x+16]
	dst[3] = block[x+24] * factors[x+24]
	dst[4] = block[x+32] * factors[x+32]
	dst[5] = block[x+40] * factors[x+40]
	dst[6] = block[x+48] * factors[x+48]
	dst[7] = block[x+56] * factors[x+56]
	return dst[1]|dst[2]|dst[3]|dst[4]|dst[5]|dst[6]|dst[7] == 0
}

// fastGo is the transform of Arai, Agui and Nakajima, in 16 bits throughout.
func fastGo(dst []byte, stride int, block, factors *Block) {
	var rows [8][8]int16
	var v [8]int16
	for x := range 8 {
		if column(&v, block, factors, x) {
			v = [8]int16{v[0], v[0], v[0], v[0], v[0], v[0], v[0], v[0]}
		} else {
			fastPass(&v)
		}
		for y := range rows {
			rows[y][x] = v[y]
		}
	}
	for y := range rows {
		fastPass(&rows[y])
		line := dst[y*stride:][:8]
		for x := range line {
			line[x] = saturate(int32(rows[y][x]>>5) + midGrey)
		}
	}
}

// scale returns x*factor/256. The two highest bits of x are lost, as in the vector code.
func scale(x int16, factor int32) int16 { return int16(int32(x<<2) * factor >> 10) }

func fastPass(v *[8]int16) {
	sum04, diff04 := v[0]+v[4], v[0]-v[4]
	sum26 := v[2] + v[6]
	diff26 := scale(v[2]-v[6], 362) - sum26
	even0, even3 := sum04+sum26, sum04-sum26
	even1, even2 := diff04+diff26, diff04-diff26

	sum53, diff53 := v[5]+v[3], v[5]-v[3]
	sum17, diff17 := v[1]+v[7], v[1]-v[7]
	shared := scale(diff53+diff17, 473)
	odd0 := sum17 + sum53
	odd1 := scale(diff53, -413) - diff53 + shared - odd0
	odd2 := scale(sum17-sum53, 362) - odd1
	odd4 := scale(diff17, 277) - shared + odd2

	v[0], v[7] = even0+odd0, even0-odd0
	v[1], v[6] = even1+odd1, even1-odd1
	v[2], v[5] = even2+odd2, even2-odd2
	v[4], v[3] = even3+odd4, even3-odd4
}

func saturateWord(x int32) int16 { return int16(min(max(x, math.MinInt16), math.MaxInt16)) }

// accurateGo is the transform of Loeffler, Ligtenberg and Moschytz. Its factors have 13 bits of fraction, and
// two bits of fraction stay between the passes.
func accurateGo(dst []byte, stride int, block, factors *Block) {
	var rows [8][8]int16
	var v [8]int16
	var sums [8]int32
	isFlat := true
	for x := range 8 {
		isFlat = column(&v, block, factors, x) && isFlat
		accuratePass(&sums, &v, 1<<10)
		for y := range rows {
			rows[y][x] = saturateWord(sums[y] >> 11)
		}
	}
	if isFlat {
		repeatFirstRow(rows[:], block, factors)
	}
	for y := range rows {
		accuratePass(&sums, &rows[y], 1<<17)
		line := dst[y*stride:][:8]
		for x := range line {
			line[x] = saturate(sums[x]>>18 + midGrey)
		}
	}
}

// repeatFirstRow is the first pass of a block that has no other row. It wraps around where the full pass saturates.
func repeatFirstRow(rows [][8]int16, block, factors *Block) {
	for x := range rows[0] {
		rows[0][x] = block[x] * factors[x] << 2
	}
	for y := range rows {
		rows[y] = rows[0]
	}
}

func dot(a, b int16, ofA, ofB int32) int32 { return int32(a)*ofA + int32(b)*ofB }

func accuratePass(dst *[8]int32, v *[8]int16, rounding int32) {
	sum04 := int32(v[0]+v[4])<<13 + rounding
	diff04 := int32(v[0]-v[4])<<13 + rounding
	outer := dot(v[2], v[6], 10703, 4433)
	inner := dot(v[2], v[6], 4433, -10704)
	even0, even3 := sum04+outer, sum04-outer
	even1, even2 := diff04+inner, diff04-inner

	shared73 := dot(v[7]+v[3], v[5]+v[1], -6436, 9633)
	shared51 := dot(v[7]+v[3], v[5]+v[1], 9633, 6437)
	odd0 := dot(v[7], v[1], -7373, 4926) + shared51
	odd1 := dot(v[5], v[3], -20995, 4177) + shared73
	odd2 := dot(v[5], v[3], -4176, -20995) + shared51
	odd3 := dot(v[7], v[1], -4927, -7373) + shared73

	dst[0], dst[7] = even0+odd0, even0-odd0
	dst[1], dst[6] = even1+odd1, even1-odd1
	dst[2], dst[5] = even2+odd2, even2-odd2
	dst[3], dst[4] = even3+odd3, even3-odd3
}
