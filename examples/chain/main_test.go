package main

import (
	"io/fs"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/kfrt/kfrt/status"
)

const digitsModel = "../digits/model"

func TestTheSampleIsASeven(t *testing.T) {
	digit, err := classify(t.Context(), digitsModel, "../digits/seven.png")
	require.NoError(t, err)
	require.EqualValues(t, 7, digit)
}

func TestErrorsFlowToTheEnd(t *testing.T) {
	_, err := classify(t.Context(), digitsModel, "absent.png")
	require.ErrorIs(t, err, fs.ErrNotExist)
	_, err = classify(t.Context(), digitsModel, "prepare.pbtxt")
	require.ErrorIs(t, err, status.InvalidArgument)
	require.ErrorContains(t, err, "DecodePng")
}
