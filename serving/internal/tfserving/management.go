package tfserving

import (
	"context"
	"log/slog"
	"math"
	"path/filepath"

	"google.golang.org/protobuf/types/known/wrapperspb"

	"github.com/kfrt/kfrt/serving"
	"github.com/kfrt/kfrt/serving/internal/tfservingpb"
	"github.com/kfrt/kfrt/serving/internal/transport"
	"github.com/kfrt/kfrt/status"
)

func (a *API) status(spec serving.Spec) (*tfservingpb.GetModelStatusResponse, error) {
	versions, err := a.manager.Status(spec)
	response := new(tfservingpb.GetModelStatusResponse)
	for _, version := range versions {
		response.ModelVersionStatus = append(response.ModelVersionStatus, &tfservingpb.ModelVersionStatus{
			Version: version.Version, State: tfservingpb.ModelVersionStatus_State(version.State), Status: describeError(version.Err),
		})
	}
	return response, err
}

func describeError(err error) *tfservingpb.StatusProto {
	return &tfservingpb.StatusProto{ErrorCode: tfservingpb.StatusProto_Code(status.CodeOf(err)), ErrorMessage: transport.Message(err)}
}

func describeVersion(version *serving.Version) *tfservingpb.ModelSpec {
	return &tfservingpb.ModelSpec{
		Name: version.Name(), VersionChoice: &tfservingpb.ModelSpec_Version{Version: wrapperspb.Int64(version.Number())},
	}
}

func (a *API) metadata(spec serving.Spec) (*tfservingpb.ModelSpec, *tfservingpb.SignatureDefMap, error) {
	version, err := a.manager.Acquire(spec)
	if err != nil {
		return nil, nil, err
	}
	defer version.Release()
	return describeVersion(version), &tfservingpb.SignatureDefMap{SignatureDef: version.SignatureDefs()}, nil
}

// reload returns once the new configuration's versions have been loaded.
func (a *API) reload(ctx context.Context, config *tfservingpb.ModelServerConfig) error {
	if a.options.ReloadRoot == "" {
		return status.Errorf(status.PermissionDenied, "this server does not let clients reload its configuration; see --allow_config_reload")
	}
	models, err := Models(config, a.logger)
	if err != nil {
		return err
	}
	for _, model := range models {
		if !isInside(a.options.ReloadRoot, model.BasePath) {
			return status.Errorf(status.PermissionDenied, "the base path %q is not inside the folder in which clients may name models", model.BasePath)
		}
	}
	if err := a.manager.Configure(models); err != nil {
		return err
	}
	a.logger.Info("a client has reloaded the configuration", "models", a.manager.Names())
	return a.manager.Sync(ctx)
}

// isInside reports whether path exists under root, with all links followed. It does not tell whether a path outside exists.
func isInside(root, path string) bool {
	resolve := func(path string) (string, error) {
		resolved, err := filepath.EvalSymlinks(path)
		if err != nil {
			return "", err
		}
		return filepath.Abs(resolved)
	}
	root, rootErr := resolve(root)
	// The manager joins names to the path, which cleans it. With ".." after a link, that would lead elsewhere.
	cleaned, cleanedErr := resolve(filepath.Clean(path))
	path, pathErr := resolve(path)
	relative, err := filepath.Rel(root, path)
	return rootErr == nil && pathErr == nil && cleanedErr == nil && cleaned == path && err == nil && filepath.IsLocal(relative)
}

// Models translates Serving's configuration.
func Models(config *tfservingpb.ModelServerConfig, logger *slog.Logger) ([]serving.Model, error) {
	if config.GetModelConfigList() == nil {
		return nil, status.Errorf(status.InvalidArgument, "the configuration has no model_config_list")
	}
	var models []serving.Model
	for _, p := range config.GetModelConfigList().GetConfig() {
		model := serving.Model{Name: p.GetName(), BasePath: p.GetBasePath(), Labels: p.GetVersionLabels()}
		switch policy := p.GetModelVersionPolicy(); {
		case policy.GetAll() != nil:
			model.Policy = serving.All()
		case policy.GetSpecific() != nil:
			model.Policy = serving.Specific(policy.GetSpecific().GetVersions()...)
		default:
			model.Policy = serving.Latest(int(min(policy.GetLatest().GetNumVersions(), math.MaxInt32)))
		}
		if p.GetLoggingConfig() != nil {
			logger.Warn("logging_config is ignored: requests are not recorded", "model", model.Name)
		}
		models = append(models, model)
	}
	return models, nil
}
