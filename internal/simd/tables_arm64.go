//go:build !noasm

package simd

// Go requires NEON of every arm64 processor.
func vectorTables() []*Table { return []*Table{routinesNEON().table(NEON, transposeGo)} }
