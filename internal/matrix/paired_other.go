//go:build !amd64 || noasm

package matrix

// Paired products have only their Go twins here, and nothing calls the functions below.
const pairedISA, hasSpareAdders = scalar, false

func vectorBalance(*balancing)          {}
func vectorPairedTile(int, *pairedPass) {}
