//go:build !(amd64 || arm64) || noasm

package hostctx

func pause() {}
