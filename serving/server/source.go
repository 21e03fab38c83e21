package server

import (
	"context"
	"log/slog"
	"os"
	"path/filepath"
	"strings"
	"time"

	"google.golang.org/protobuf/proto"

	"github.com/kfrt/kfrt/serving"
	"github.com/kfrt/kfrt/serving/internal/tfconfig"
	"github.com/kfrt/kfrt/serving/internal/tfserving"
	"github.com/kfrt/kfrt/serving/internal/tfservingpb"
	"github.com/kfrt/kfrt/status"
)

// modelSource keeps a manager's list of models in step with a configuration file, or with a repository.
type modelSource struct {
	read    func() (*tfservingpb.ModelServerConfig, error)
	manager *serving.Manager
	logger  *slog.Logger
	applied *tfservingpb.ModelServerConfig
}

// newModelSource returns nil if the list is fixed.
func newModelSource(config *Config, manager *serving.Manager) *modelSource {
	source := &modelSource{manager: manager, logger: config.Manager.Logger}
	switch {
	case config.ModelConfigFile != "":
		source.read = func() (*tfservingpb.ModelServerConfig, error) {
			read := new(tfservingpb.ModelServerConfig)
			return read, tfconfig.Read(config.ModelConfigFile, read)
		}
	case config.Repository != "":
		source.read = func() (*tfservingpb.ModelServerConfig, error) { return listRepository(config.Repository) }
	default:
		return nil
	}
	return source
}

func listRepository(folder string) (*tfservingpb.ModelServerConfig, error) {
	entries, err := os.ReadDir(folder)
	if err != nil {
		return nil, status.From(err)
	}
	list := new(tfservingpb.ModelConfigList)
	for _, entry := range entries {
		isHidden := strings.HasPrefix(entry.Name(), ".") || entry.Name() == "lost+found"
		if !isHidden && !entry.Type().IsRegular() {
			list.Config = append(list.Config, &tfservingpb.ModelConfig{Name: entry.Name(), BasePath: filepath.Join(folder, entry.Name())})
		}
	}
	if len(list.Config) == 0 {
		return nil, status.Errorf(status.NotFound, "the repository %q has no folder for any model", folder)
	}
	return &tfservingpb.ModelServerConfig{ModelConfigList: list}, nil
}

// apply does nothing if the source has not changed, so it leaves what a client has reloaded meanwhile.
func (s *modelSource) apply() error {
	config, err := s.read()
	if err != nil || s.applied != nil && proto.Equal(config, s.applied) {
		return err
	}
	models, err := tfserving.Models(config, s.logger)
	if err == nil {
		err = s.manager.Configure(models)
	}
	if err != nil {
		return err
	}
	s.applied = config
	s.logger.Info("configured", "models", s.manager.Names())
	return nil
}

// poll leaves the models as they are while the source is wrong, and logs each problem once.
func (s *modelSource) poll(ctx context.Context, interval time.Duration) {
	lastProblem := ""
	for {
		select {
		case <-ctx.Done():
			return
		case <-time.After(interval):
		}
		err := s.apply()
		if err == nil {
			lastProblem = ""
		} else if err.Error() != lastProblem {
			lastProblem = err.Error()
			s.logger.Error("the new configuration is not applied", "error", err)
		}
	}
}
