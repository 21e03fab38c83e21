package status_test

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"testing"

	"github.com/kfrt/kfrt/status"
	"github.com/stretchr/testify/require"
)

func TestErrorCarriesCodeAndPlace(t *testing.T) {
	cause := status.Errorf(status.InvalidArgument, "rank %d", 3)
	err := status.WithCall(status.WithNode(status.WithNode(cause, "a", "Add"), "call", "Call"), "f")

	require.EqualError(t, err, `InvalidArgument: rank 3 (node "a", op "Add", in function "f")`)
	require.ErrorIs(t, err, status.InvalidArgument)
	require.NotErrorIs(t, err, status.NotFound)
	require.Contains(t, status.From(err).File, "status_test.go")
	require.EqualError(t, cause, "InvalidArgument: rank 3", "annotating must not change the original")
}

func TestWrappingNamesTheCodeOnce(t *testing.T) {
	cause := status.Errorf(status.NotFound, "no key")
	require.EqualError(t, status.Annotate(cause, "file %q", "x"), `NotFound: file "x": no key`)
	require.EqualError(t, status.Errorf(status.DataLoss, "index: %w", cause), "DataLoss: index: no key")
	require.EqualError(t, status.From(fmt.Errorf("index: %w", cause)), "NotFound: index: no key")
}

func TestCodeOf(t *testing.T) {
	for err, want := range map[error]status.Code{
		nil:                      status.OK,
		context.Canceled:         status.Cancelled,
		context.DeadlineExceeded: status.DeadlineExceeded,
		fs.ErrNotExist:           status.NotFound,
		status.Aborted:           status.Aborted,
		errors.New("other"):      status.Unknown,
	} {
		require.Equal(t, want, status.CodeOf(err))
	}
	require.ErrorIs(t, status.WithNode(context.Canceled, "n", "Op"), context.Canceled)
}

func TestLongCallChainsAreCut(t *testing.T) {
	err := status.Errorf(status.ResourceExhausted, "too deep")
	for range 1000 {
		err = status.WithCall(err, "f")
	}
	require.Len(t, status.From(err).Calls, 1000)
	require.Contains(t, err.Error(), "and 992 more calls")
}
