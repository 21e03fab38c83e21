package main

import (
	"testing"

	"github.com/stretchr/testify/require"
)

func TestTheSampleIsASeven(t *testing.T) {
	digit, err := classify(t.Context(), "seven.png")
	require.NoError(t, err)
	require.EqualValues(t, 7, digit)
}
