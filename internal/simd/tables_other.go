//go:build noasm || !(amd64 || arm64)

package simd

func vectorTables() []*Table { return nil }
