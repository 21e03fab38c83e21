// Package frontend is all that the engine knows of model files. A front end reads one kind of file, and gives
// back functions, signatures, weights and initialisers.
package frontend

import (
	"context"
	"fmt"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"strings"

	"github.com/kfrt/kfrt/fallback"
	"github.com/kfrt/kfrt/graph"
	"github.com/kfrt/kfrt/tensor"
)

// Location names a model's file or folder.
type Location struct {
	// FS is nil if Name is a path of the operating system's. Links must then stay inside the model's folder.
	FS   fs.FS
	Name string
}

// Child returns the location of a file or a folder inside l.
func (l Location) Child(name string) Location {
	if l.FS == nil {
		return Location{Name: filepath.Join(l.Name, name)}
	}
	return Location{l.FS, path.Join(l.Name, name)}
}

// ReadDir lists a folder.
func (l Location) ReadDir() ([]fs.DirEntry, error) {
	if l.FS == nil {
		return os.ReadDir(l.Name)
	}
	return fs.ReadDir(l.FS, path.Clean(l.Name))
}

// Options is what the host has chosen.
type Options struct {
	// Library is empty. It has the host's ops and limits, and takes the model's functions.
	Library *graph.Library
	// Tags picks one of several graphs in a file.
	Tags []string
	// InitNodes names nodes to run once, after the initialisers that the file names.
	InitNodes []string
	// Kernels are those that will run the model. Nil stands for the default registry.
	Kernels *fallback.Registry
}

// Format is a front end.
type Format interface {
	// Claims reports, quickly, whether a location holds a model of this format.
	Claims(Location) bool
	// Open reads the model's graph, but no weights that lie apart from it. Errors name the file.
	Open(context.Context, Location, Options) (Model, error)
}

// formats is written only by init functions.
var formats []Format

// Register adds a format that is optional, and so is linked only into hosts that import its package.
func Register(format Format) { formats = append(formats, format) }

// Claiming returns the registered format that claims a location, or nil.
func Claiming(location Location) Format {
	for _, format := range formats {
		if format.Claims(location) {
			return format
		}
	}
	return nil
}

// Model is a model that has been opened. Its methods do not change it.
type Model interface {
	Origin() Origin
	// Files is the model's folder, which its kernels may read.
	Files() fs.FS
	// SignatureNames is sorted.
	SignatureNames() []string
	// Entry returns one of the signatures.
	Entry(name string) *Entry
	// Weights reads the state that some functions reach.
	Weights(ctx context.Context, users []*graph.Function) ([]Weight, error)
	// Initializers returns functions with no arguments and no results. They run once, in order, after the
	// weights have been stored.
	Initializers() ([]*graph.Function, error)
}

// Graph is a model in which any tensor can be fed or fetched by name. It has one signature, with no name, which
// lists the likely ones.
type Graph interface {
	Model
	// Signature is that of the only entry, and is known even if that cannot be made.
	Signature() Signature
	// Prune returns the entry between some tensors. Nil stands for those of the signature, without its optional
	// inputs.
	Prune(feeds, fetches []string) *Entry
}

// Origin tells people where a model came from.
type Origin struct {
	// Format is "SavedModel", "GraphDef" or the like.
	Format string
	// Producer is the version of what wrote the file, if it says.
	Producer string
	// Tags are those of the graph that was chosen, and TagSets those of each in the file.
	Tags    []string
	TagSets [][]string
}

// Signature is engine.Signature.
type Signature struct {
	Name            string
	Inputs, Outputs []TensorInfo
}

// TensorInfo is engine.TensorInfo, and has its fields.
type TensorInfo struct {
	Name       string
	DType      tensor.DType
	Shape      tensor.PartialShape
	IsOptional bool
	SizeNames  []string
}

// String reads like `"image" float32[?,224,224,3]`.
func (t TensorInfo) String() string {
	if !t.Shape.KnownRank {
		return fmt.Sprintf("%q %s of any shape", t.Name, t.DType)
	}
	return fmt.Sprintf("%q %s%s", t.Name, t.DType, t.Shape)
}

// List describes some tensors in a message, and keeps that readable.
func List[T fmt.Stringer](infos []T) string {
	const shown = 32
	if len(infos) == 0 {
		return "none"
	}
	var texts []string
	for _, info := range infos[:min(len(infos), shown)] {
		texts = append(texts, info.String())
	}
	if len(infos) > shown {
		texts = append(texts, fmt.Sprintf("and %d more", len(infos)-shown))
	}
	return strings.Join(texts, ", ")
}

// Entry is one way into a model.
type Entry struct {
	// Signature lists the function's arguments and results, in order. The engine holds each input to its shape,
	// and passes rely on that.
	Signature
	// Defaults holds, by input, the value that stands in for a missing one, or nil.
	Defaults []*tensor.Tensor
	// Function is the caller's. It is nil if Err is not.
	Function *graph.Function
	// WithDefaults, unless nil, is Function for the calls that give no optional input. It has the same arguments,
	// but holds the defaults as constants, which passes can fold and kernels can pack.
	WithDefaults *graph.Function
	// Err tells why the entry cannot run. That does not stop the model's others.
	Err error
	// Ops, unless nil, counts the nodes of a file that has other ops than Function, and Missing lists those of
	// its ops that cannot be translated.
	Ops     map[string]int
	Missing []string
}

// Weight is the first value of one piece of state.
type Weight struct {
	// Name is for errors.
	Name string
	// Value, unless nil, is assigned to Variable with no copy.
	Variable fallback.ResourceName
	Value    *tensor.Tensor
	// Store is run otherwise, as for a table. It has no arguments and no results.
	Store *graph.Function
}
