//go:build unix

package guardpage

import (
	"os"
	"testing"

	"github.com/stretchr/testify/require"
	"golang.org/x/sys/unix"
)

// allocate returns whole pages, of at least size bytes, between two inaccessible ones.
func allocate(tb testing.TB, size int) []byte {
	page := os.Getpagesize()
	usable := (size + page - 1) / page * page
	mapping, err := unix.Mmap(-1, 0, usable+2*page, unix.PROT_NONE, unix.MAP_ANON|unix.MAP_PRIVATE)
	require.NoError(tb, err)
	tb.Cleanup(func() { require.NoError(tb, unix.Munmap(mapping)) })
	memory := mapping[page : page+usable]
	require.NoError(tb, unix.Mprotect(memory, unix.PROT_READ|unix.PROT_WRITE))
	return memory
}
