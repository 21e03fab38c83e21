package strided

// Touch reads the start of the listed rows of a table that is too large for the cache. These reads do not wait
// for each other, as the copies that follow would. The result means nothing: it only keeps them from being
// optimised away.
//
//go:noinline
func Touch(table []byte, rows []int, rowBytes int) (sum byte) {
	const cacheLine, cachedBytes = 64, 256 << 10
	if len(table) <= cachedBytes {
		return 0
	}
	last := min(rowBytes, 2*cacheLine) - 1
	for _, row := range rows {
		start := max(row, 0) * rowBytes
		sum += table[start] + table[start+last]
	}
	return sum
}
