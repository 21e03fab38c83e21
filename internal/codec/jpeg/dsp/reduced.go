package dsp

// The reduced transforms give the means of the accurate transform's samples, over squares of 2, 4 or 8.
// Frequencies that cancel in such a mean are left out.

func halfGo(dst []byte, stride int, block, factors *Block) {
	var rows [4][8]int16
	var v [8]int16
	var lowerRows int16
	for x := range 8 {
		if column(&v, block, factors, x) {
			level := saturateWord(int32(v[0]) << 2)
			rows[0][x], rows[1][x], rows[2][x], rows[3][x] = level, level, level, level
			continue
		}
		lowerRows |= v[1] | v[2] | v[3] | v[5] | v[6] | v[7]
		a, b, c, d := halfPass(&v, 1<<11)
		rows[0][x] = saturateWord(a >> 12)
		rows[1][x] = saturateWord(b >> 12)
		rows[2][x] = saturateWord(c >> 12)
		rows[3][x] = saturateWord(d >> 12)
	}
	if lowerRows == 0 {
		repeatFirstRow(rows[:], block, factors)
	}
	for y := range rows {
		a, b, c, d := halfPass(&rows[y], 1<<18)
		line := dst[y*stride:][:4]
		line[0] = saturate(a>>19 + midGrey)
		line[1] = saturate(b>>19 + midGrey)
		line[2] = saturate(c>>19 + midGrey)
		line[3] = saturate(d>>19 + midGrey)
	}
}

func halfPass(v *[8]int16, rounding int32) (a, b, c, d int32) {
	mean := int32(v[0])<<14 + rounding
	even := dot(v[2], v[6], 15137, -6270)
	outer := dot(v[1], v[3], 20995, 7373) + dot(v[5], v[7], -4926, -4176)
	inner := dot(v[1], v[3], 8697, -17799) + dot(v[5], v[7], 11893, -1730)
	return mean + even + outer, mean - even + inner, mean - even - inner, mean + even - outer
}

func quarterGo(dst []byte, stride int, block, factors *Block) {
	var rows [2][8]int32
	var v [8]int16
	for _, x := range [...]int{0, 1, 3, 5, 7} {
		column(&v, block, factors, x)
		mean := int32(v[0])<<15 + 1<<12
		odd := quarterOdd(v[1], v[3], v[5], v[7])
		rows[0][x] = (mean + odd) >> 13
		rows[1][x] = (mean - odd) >> 13
	}
	for y := range rows {
		row := &rows[y]
		mean := row[0]<<15 + 1<<19
		odd := quarterOdd(saturateWord(row[1]), saturateWord(row[3]), saturateWord(row[5]), saturateWord(row[7]))
		dst[y*stride] = saturate((mean+odd)>>20 + midGrey)
		dst[y*stride+1] = saturate((mean-odd)>>20 + midGrey)
	}
}

func quarterOdd(v1, v3, v5, v7 int16) int32 {
	return dot(v1, v3, 29692, -10426) + dot(v5, v7, 6967, -5906)
}

// eighthGo wraps to 10 bits before it saturates, as libjpeg's table of levels does.
func eighthGo(dst []byte, _ int, block, factors *Block) {
	mean := (int32(block[0])*int32(factors[0]) + 4) >> 3
	dst[0] = saturate(mean<<22>>22 + midGrey)
}
