package engine_test

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestChangesState(t *testing.T) {
	for _, c := range []struct {
		suite, signature string
		want             bool
	}{
		{"module_mutating_signature", "serving_default", true},
		{"module_mutating_signature", "peek", false},
		{"module_mutable_table", "", false},
		{"keras3_lstm", "", false},
		{"v1_rnn_cells", "", false},
	} {
		callable, err := loadCase(t, savedCase(t, c.suite)).Bind(c.signature, nil, nil)
		require.NoError(t, err)
		assert.Equal(t, c.want, callable.ChangesState(), "%s %s", c.suite, c.signature)
	}
}
