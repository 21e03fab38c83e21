//go:build !unix

package guardpage

import "testing"

func allocate(_ testing.TB, size int) []byte { return make([]byte, size) }
