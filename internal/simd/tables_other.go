package simd

func vectorTables() []*Table { return nil }
