// Protos generates the Go code for the .proto files of a directory, without protoc.
//
// Usage:
//
//	go run . DIR
package main

import (
	"bytes"
	"context"
	"errors"
	"io"
	"io/fs"
	"log"
	"os"
	"os/exec"
	"path"
	"path/filepath"
	"strings"

	"github.com/bufbuild/protocompile"
	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/reflect/protodesc"
	"google.golang.org/protobuf/reflect/protoreflect"
	"google.golang.org/protobuf/types/pluginpb"
)

// A file's import path is importPrefix and then its path from root, the repository's. That keeps our files
// apart from everyone else's in protobuf's process-wide registry, which panics on a duplicate path.
const (
	importPrefix = "kfrt/"
	root         = "../../.."
)

func main() {
	if len(os.Args) != 2 {
		log.Fatal("usage: protos DIR")
	}
	if err := generate(os.Args[1]); err != nil {
		log.Fatal(err)
	}
}

func generate(dir string) error {
	fromRoot, err := filepath.Rel(root, dir)
	if err != nil {
		return err
	}
	request, err := compile(os.DirFS(root), filepath.ToSlash(fromRoot))
	if err != nil {
		return err
	}
	response, err := runPlugin(request)
	if err != nil {
		return err
	}
	for _, file := range response.GetFile() {
		if err := os.WriteFile(filepath.Join(dir, path.Base(file.GetName())), []byte(file.GetContent()), 0o644); err != nil {
			return err
		}
	}
	return nil
}

func compile(repository fs.FS, dir string) (*pluginpb.CodeGeneratorRequest, error) {
	names, err := fs.Glob(repository, dir+"/*.proto")
	if err != nil {
		return nil, err
	}
	request := &pluginpb.CodeGeneratorRequest{}
	for _, name := range names {
		request.FileToGenerate = append(request.FileToGenerate, importPrefix+name)
	}
	open := func(name string) (io.ReadCloser, error) {
		return repository.Open(strings.TrimPrefix(name, importPrefix))
	}
	compiler := protocompile.Compiler{
		Resolver:       protocompile.WithStandardImports(&protocompile.SourceResolver{Accessor: open}),
		SourceInfoMode: protocompile.SourceInfoStandard,
	}
	files, err := compiler.Compile(context.Background(), request.FileToGenerate...)
	if err != nil {
		return nil, err
	}
	// The plugin wants each file after those that it imports.
	added := map[string]bool{}
	var add func(protoreflect.FileDescriptor)
	add = func(file protoreflect.FileDescriptor) {
		if added[file.Path()] {
			return
		}
		added[file.Path()] = true
		for i := range file.Imports().Len() {
			add(file.Imports().Get(i))
		}
		request.ProtoFile = append(request.ProtoFile, protodesc.ToFileDescriptorProto(file))
	}
	for _, file := range files {
		add(file)
	}
	return request, nil
}

func runPlugin(request *pluginpb.CodeGeneratorRequest) (*pluginpb.CodeGeneratorResponse, error) {
	in, err := proto.Marshal(request)
	if err != nil {
		return nil, err
	}
	plugin := exec.CommandContext(context.Background(), "go", "tool", "protoc-gen-go")
	plugin.Stdin, plugin.Stderr = bytes.NewReader(in), os.Stderr
	out, err := plugin.Output()
	if err != nil {
		return nil, err
	}
	response := &pluginpb.CodeGeneratorResponse{}
	if err := proto.Unmarshal(out, response); err != nil {
		return nil, err
	}
	if response.Error != nil {
		return nil, errors.New(response.GetError())
	}
	return response, nil
}
