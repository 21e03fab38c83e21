package engine_test

import (
	"log/slog"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/kfrt/kfrt/engine"
	"github.com/kfrt/kfrt/status"
)

func TestLoadTakesTheNewestWholeVersion(t *testing.T) {
	whole := os.DirFS(unpack(t, savedCase(t, "module_vocabulary_asset")))
	empty := func(path string) error { return os.Truncate(path, 0) }
	cutShort := func(path string) error { return os.Truncate(path, 10) }
	for _, damage := range []struct {
		file  string
		apply func(path string) error
	}{
		{"saved_model.pb", os.Remove}, {"saved_model.pb", empty}, {"saved_model.pb", cutShort},
		{"variables", os.RemoveAll}, {"variables/variables.index", empty}, {"assets", os.RemoveAll},
		{"variables/variables.data-00000-of-00001", os.Remove}, {"variables/variables.data-00000-of-00001", cutShort},
	} {
		base := t.TempDir()
		for _, name := range []string{"1", "009", "10"} {
			require.NoError(t, os.CopyFS(filepath.Join(base, name), whole))
		}
		require.NoError(t, damage.apply(filepath.Join(base, "10", damage.file)))
		var log strings.Builder
		model, err := engine.Load(base, engine.WithLogger(slog.New(slog.NewTextHandler(&log, nil))))
		require.NoError(t, err, damage.file)
		number, ok := closeLater(t, model, err).Version()
		assert.True(t, ok)
		assert.EqualValues(t, 9, number)
		assert.Contains(t, log.String(), "version=10 loaded=9")
	}
}

func TestAWholeVersionThatDoesNotSuitIsNotPassedOver(t *testing.T) {
	base := t.TempDir()
	require.NoError(t, os.Rename(unpack(t, savedCase(t, "module_signatures")), filepath.Join(base, "1")))
	require.NoError(t, os.Rename(unpack(t, savedCase(t, "keras2_mlp")), filepath.Join(base, "2")))
	_, err := engine.LoadFS(os.DirFS(base), ".", engine.WithSignatures("encode"))
	assert.ErrorIs(t, err, status.NotFound)

	model, err := engine.Load(filepath.Join(base, "2"))
	_, isVersioned := closeLater(t, model, err).Version()
	assert.False(t, isVersioned)
}
