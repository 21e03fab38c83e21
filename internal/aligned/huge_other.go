//go:build !linux

package aligned

// PreferHugePages does nothing on this system.
func PreferHugePages([]byte) {}
