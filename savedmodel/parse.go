package savedmodel

import (
	"regexp"
	"slices"
	"strings"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
	"google.golang.org/protobuf/encoding/prototext"
	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/reflect/protoreflect"
	"google.golang.org/protobuf/reflect/protoregistry"
	"google.golang.org/protobuf/types/known/emptypb"

	"github.com/kfrt/kfrt/status"
	"github.com/kfrt/kfrt/tfpb"
)

// maxNesting bounds the depth of messages, and so the stack of whatever walks them.
const maxNesting = 200

// The first bytes of the two binary files: a SavedModel's schema version, and a GraphDef's first node.
const (
	savedModelTag = 0x08
	graphDefTag   = 0x0a
)

// parse returns a *tfpb.SavedModel or a *tfpb.GraphDef. Files get renamed, so the contents decide
// where they can, and namedSavedModel where they cannot.
func parse(data []byte, namedSavedModel bool) (proto.Message, error) {
	if len(data) == 0 {
		return nil, status.Errorf(status.InvalidArgument, "the file is empty")
	}
	if text, ok := asText(data); ok {
		return parseText(text)
	}
	var message proto.Message = new(tfpb.GraphDef)
	if data[0] == savedModelTag || namedSavedModel && data[0] != graphDefTag {
		message = new(tfpb.SavedModel)
	}
	if err := (proto.UnmarshalOptions{RecursionLimit: maxNesting}).Unmarshal(data, message); err != nil {
		return nil, status.Annotate(parseError(status.DataLoss, "binary", message, err), "cut short or damaged")
	}
	return message, nil
}

// asText returns data as UTF-8 with no byte order mark, unless it is binary.
func asText(data []byte) ([]byte, bool) {
	if data[0] >= 0xef { // Only a byte order mark starts so.
		decoded, _, err := transform.Bytes(unicode.BOMOverride(transform.Nop), data)
		if err != nil {
			return nil, false
		}
		data = decoded
	}
	isControl := func(b byte) bool { return b < ' ' && b != '\t' && b != '\n' && b != '\r' }
	return data, !slices.ContainsFunc(data, isControl)
}

func parseText(text []byte) (proto.Message, error) {
	var message proto.Message = new(tfpb.GraphDef)
	options := prototext.UnmarshalOptions{RecursionLimit: maxNesting, Resolver: anyResolver{protoregistry.GlobalTypes}}
	startsSavedModel := regexp.MustCompile(`^(\s|#.*)*(saved_model_schema_version|meta_graphs)\b`)
	if startsSavedModel.Match(text[:min(len(text), sniffBytes)]) {
		message = new(tfpb.SavedModel)
		options.DiscardUnknown = true // Newer producers add fields. In a graph, one is more likely a typo.
	}
	if err := options.Unmarshal(text, message); err != nil {
		return nil, parseError(status.InvalidArgument, "text", message, err)
	}
	return message, nil
}

func parseError(code status.Code, form string, message proto.Message, cause error) error {
	if strings.Contains(cause.Error(), "recursion depth") { // The library has no error value for it.
		return status.Errorf(status.ResourceExhausted, "the file's messages nest more than %d deep", maxNesting)
	}
	// The cause quotes the file, and starts with a prefix whose spacing varies on purpose.
	reason := strings.TrimSpace(strings.TrimPrefix(cause.Error(), "proto:"))
	return status.Errorf(code, "the file is not a valid %s %s: %.300q", form, proto.MessageName(message).Name(), reason)
}

// anyResolver reads the Any messages of a text file, which name TensorFlow's types and not ours.
type anyResolver struct{ *protoregistry.Types }

func (anyResolver) FindMessageByURL(url string) (protoreflect.MessageType, error) {
	if strings.HasSuffix(url, ".AssetFileDef") {
		return new(tfpb.AssetFileDef).ProtoReflect().Type(), nil
	}
	return new(emptypb.Empty).ProtoReflect().Type(), nil
}
