package server

import (
	"strings"

	"google.golang.org/grpc"
	"google.golang.org/grpc/reflection"
	"google.golang.org/grpc/reflection/grpc_reflection_v1"
	"google.golang.org/grpc/reflection/grpc_reflection_v1alpha"
	"google.golang.org/protobuf/reflect/protodesc"
	"google.golang.org/protobuf/reflect/protoreflect"
	"google.golang.org/protobuf/reflect/protoregistry"
	"google.golang.org/protobuf/types/descriptorpb"

	"github.com/kfrt/kfrt/serving/internal/inferencepb"
	"github.com/kfrt/kfrt/serving/internal/openinference"
	"github.com/kfrt/kfrt/serving/internal/tfserving"
	"github.com/kfrt/kfrt/serving/internal/tfservingpb"
)

// Our messages live in protobuf packages of our own, so that they cannot clash with a host's. Reflection has to
// give the protocols' names, so it answers from renamed copies of the descriptors, which are registered nowhere else.
var protocolNames = strings.NewReplacer(
	"kfrt.tfservingpb", tfserving.Package,
	"kfrt.inferencepb", openinference.Package,
	"kfrt.tfpb", "tensorflow",
)

func registerReflection(server *grpc.Server) {
	options := reflection.ServerOptions{Services: server, DescriptorResolver: newDescriptors()}
	if !hasService(server, grpc_reflection_v1.ServerReflection_ServiceDesc.ServiceName) {
		grpc_reflection_v1.RegisterServerReflectionServer(server, reflection.NewServerV1(options))
	}
	if !hasService(server, grpc_reflection_v1alpha.ServerReflection_ServiceDesc.ServiceName) { // Older clients know only this one.
		grpc_reflection_v1alpha.RegisterServerReflectionServer(server, reflection.NewServer(options))
	}
}

// descriptors looks among the renamed files, and then among the program's, where any other service is described.
type descriptors struct{ renamed *protoregistry.Files }

func newDescriptors() descriptors {
	files := new(descriptorpb.FileDescriptorSet)
	added := map[string]bool{}
	var add func(protoreflect.FileDescriptor)
	add = func(file protoreflect.FileDescriptor) {
		if added[file.Path()] {
			return
		}
		added[file.Path()] = true
		files.File = append(files.File, rename(file))
		for i := range file.Imports().Len() {
			add(file.Imports().Get(i))
		}
	}
	add(tfservingpb.File_kfrt_serving_internal_tfservingpb_management_proto)
	add(inferencepb.File_kfrt_serving_internal_inferencepb_inference_proto)
	renamed, err := protodesc.NewFiles(files)
	if err != nil {
		panic(err) // The descriptors are compiled in.
	}
	return descriptors{renamed}
}

func rename(file protoreflect.FileDescriptor) *descriptorpb.FileDescriptorProto {
	p := protodesc.ToFileDescriptorProto(file)
	p.Package = new(protocolNames.Replace(p.GetPackage()))
	renameFields(p.GetMessageType())
	for _, service := range p.GetService() {
		for _, method := range service.GetMethod() {
			method.InputType = new(protocolNames.Replace(method.GetInputType()))
			method.OutputType = new(protocolNames.Replace(method.GetOutputType()))
		}
	}
	return p
}

func renameFields(messages []*descriptorpb.DescriptorProto) {
	for _, message := range messages {
		for _, field := range message.GetField() {
			if field.TypeName != nil {
				field.TypeName = new(protocolNames.Replace(field.GetTypeName()))
			}
		}
		renameFields(message.GetNestedType())
	}
}

func (d descriptors) FindFileByPath(path string) (protoreflect.FileDescriptor, error) {
	if file, err := d.renamed.FindFileByPath(path); err == nil {
		return file, nil
	}
	return protoregistry.GlobalFiles.FindFileByPath(path)
}

func (d descriptors) FindDescriptorByName(name protoreflect.FullName) (protoreflect.Descriptor, error) {
	if descriptor, err := d.renamed.FindDescriptorByName(name); err == nil {
		return descriptor, nil
	}
	return protoregistry.GlobalFiles.FindDescriptorByName(name)
}
