package main

import (
	"bufio"
	"io"
	"io/fs"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/kfrt/kfrt/async"
	"github.com/kfrt/kfrt/status"
	"github.com/kfrt/kfrt/tensor"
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

func TestTheTowerEndsBeforeTheLookUp(t *testing.T) {
	features := async.New[*tensor.Tensor]()
	printed, out := io.Pipe()
	go func() {
		out.CloseWithError(rank(t.Context(), out, func() async.Value[*tensor.Tensor] { return features }))
	}()
	lines := bufio.NewReader(printed)
	first, err := lines.ReadString('\n')
	require.NoError(t, err)
	require.Equal(t, "tower 2.5\n", first)
	features.Set(tensor.Scalar[float32](10))
	rest, err := io.ReadAll(lines)
	require.NoError(t, err)
	require.Equal(t, "score 12.5\n", string(rest))
}
