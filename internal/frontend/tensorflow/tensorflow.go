// Package tensorflow is the front end for SavedModels and GraphDefs. Package savedmodel reads their files.
package tensorflow

import (
	"context"

	"github.com/kfrt/kfrt/graph"
	"github.com/kfrt/kfrt/internal/frontend"
	"github.com/kfrt/kfrt/savedmodel"
	"github.com/kfrt/kfrt/status"
	"github.com/kfrt/kfrt/tensor"
)

// The names of the two formats.
const (
	SavedModel = "SavedModel"
	GraphDef   = "GraphDef"
)

// Format reads both kinds of file.
type Format struct{}

// Claims is always true: this is the format of last resort, whose errors explain what else a file looks like.
func (Format) Claims(frontend.Location) bool { return true }

// Open implements [frontend.Format].
func (Format) Open(ctx context.Context, location frontend.Location, options frontend.Options) (frontend.Model, error) {
	files, err := openFiles(location, options.Tags)
	if err != nil {
		return nil, err
	}
	if err := ctx.Err(); err != nil {
		return nil, status.From(err)
	}
	g, err := graph.Import(files.Graph, options.Library)
	if err != nil {
		return nil, err
	}
	if !files.IsSavedModel {
		return &graphDef{files: files.FS, graph: g, signature: guessSignature(g), initNodes: options.InitNodes}, nil
	}
	for name, path := range files.Assets {
		// An asset can belong to a part of the graph that was not exported.
		if asset, err := g.Tensor(name); err == nil && asset.Node.NumOutputs() == 1 {
			asset.Node.SetConst(tensor.Scalar(path))
		}
	}
	return newSavedModel(files, g, options.InitNodes), nil
}

// initializers returns a function for each node that is to be run.
func initializers(g *graph.Graph, nodes []string) ([]*graph.Function, error) {
	functions := make([]*graph.Function, len(nodes))
	for i, node := range nodes {
		var err error
		if functions[i], err = g.Prune("init", nil, nil, []string{node}); err != nil {
			return nil, err
		}
	}
	return functions, nil
}

func openFiles(location frontend.Location, tags []string) (*savedmodel.Model, error) {
	if location.FS == nil {
		return savedmodel.Open(location.Name, tags...)
	}
	return savedmodel.OpenFS(location.FS, location.Name, tags...)
}

func isPlaceholder(n *graph.Node) bool {
	return n.Is("Placeholder", "PlaceholderV2", "PlaceholderWithDefault")
}
