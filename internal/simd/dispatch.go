package simd

import (
	"os"
	"slices"
	"sync"

	"github.com/kfrt/kfrt/status"
)

// The names of the instruction sets.
const (
	AVX512 = "avx512"
	AVX2   = "avx2"
	NEON   = "neon"
	Scalar = "scalar"
)

var tables = sync.OnceValue(func() []*Table { return append(vectorTables(), scalarTable()) })

// Available returns the tables that this CPU and build can run, fastest first. The last is scalar.
func Available() []*Table { return slices.Clone(tables()) }

// Best returns the table named by the environment variable KFRT_ISA if that one is available, and
// otherwise the fastest.
func Best() *Table {
	if t := find(os.Getenv("KFRT_ISA")); t != nil {
		return t
	}
	return tables()[0]
}

// Lookup returns the table of the named instruction set, or an InvalidArgument error if the name is
// unknown or the table is not available.
func Lookup(name string) (*Table, error) {
	if t := find(name); t != nil {
		return t, nil
	}
	var names []string
	for _, t := range tables() {
		names = append(names, t.Name)
	}
	if slices.Contains([]string{AVX512, AVX2, NEON, AVX2VNNI, AVX512BW, AVX512VNNI}, name) {
		return nil, status.Errorf(status.InvalidArgument, "this CPU or build lacks instruction set %q; it has %v", name, names)
	}
	return nil, status.Errorf(status.InvalidArgument, "unknown instruction set %q; this CPU has %v", name, names)
}

// For returns the table for a name that [Lookup] has accepted. Any other name gets [Best].
func For(name string) *Table {
	if t := find(name); t != nil {
		return t
	}
	return Best()
}

func find(name string) *Table {
	name = baseOf(name)
	for _, t := range tables() {
		if t.Name == name {
			return t
		}
	}
	return nil
}
