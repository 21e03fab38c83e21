//go:build (amd64 || arm64) && !noasm

package hostctx

// pause tells the CPU that this is a spin loop, so that it favours the core's other hardware thread.
func pause()
