//go:build !linux

package pages

// mapHugePages leaves the memory to Go's heap: other systems give no huge pages for the asking.
func mapHugePages(int) (bytes []byte, unmap func()) { return nil, nil }

func discard([]byte) {}
