package engine

import (
	"cmp"
	"errors"
	"io/fs"
	"slices"
	"strconv"
	"strings"

	"github.com/kfrt/kfrt/internal/frontend"
	"github.com/kfrt/kfrt/status"
)

// Version returns the number of the version that was loaded, if the model came from a folder of
// numbered versions.
func (m *Model) Version() (number int64, ok bool) {
	if m.version == nil {
		return 0, false
	}
	return m.version.number, true
}

// versionFolder is one child of a folder of numbered versions.
type versionFolder struct {
	name   string
	number int64
}

// listVersions returns the versions in a folder, newest first. A file has none, and neither has a folder
// that holds a model itself.
func listVersions(location frontend.Location) []versionFolder {
	entries, _ := location.ReadDir() // Whoever opens the path as a model reports what is wrong with it.
	if frontend.Claiming(location) != nil {
		return nil
	}
	var versions []versionFolder
	for _, entry := range entries {
		if strings.HasPrefix(entry.Name(), "saved_model.pb") {
			return nil
		}
		number, err := strconv.ParseInt(entry.Name(), 10, 64)
		if err == nil && number >= 0 && !entry.Type().IsRegular() {
			versions = append(versions, versionFolder{entry.Name(), number})
		}
	}
	slices.SortStableFunc(versions, func(a, b versionFolder) int { return cmp.Compare(b.number, a.number) })
	return versions
}

// loadNewest loads the newest version that is whole. It passes over those that look half-copied, but not
// over one that fails for another reason, such as a missing op.
func loadNewest(location frontend.Location, options []Option) (*Model, error) {
	config, err := newConfig(options)
	if err != nil {
		return nil, err
	}
	versions := listVersions(location)
	if len(versions) == 0 {
		return load(location, config)
	}
	var skipped []error
	for _, version := range versions {
		m, err := load(location.Child(version.name), config)
		if err == nil {
			m.version = &version
			for i, reason := range skipped {
				m.Host().Logger().Warn("passing over a version that is not whole",
					"version", versions[i].number, "loaded", version.number, "error", reason)
			}
			return m, nil
		}
		if !errors.Is(err, status.DataLoss) && !errors.Is(err, fs.ErrNotExist) && opens(location.Child(version.name), config) {
			return nil, err
		}
		skipped = append(skipped, err)
	}
	return nil, skipped[0]
}

// opens reports whether a model's graph can be read.
func opens(location frontend.Location, config *config) bool {
	_, err := open(location, config)
	return err == nil
}

// newestOpening returns the newest version at a location whose graph can be read, or else the location itself.
func newestOpening(location frontend.Location, config *config) frontend.Location {
	for _, version := range listVersions(location) {
		if child := location.Child(version.name); opens(child, config) {
			return child
		}
	}
	return location
}
