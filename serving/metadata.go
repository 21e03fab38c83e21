package serving

import (
	"os"
	"path/filepath"
	"slices"

	"google.golang.org/protobuf/encoding/prototext"
	"google.golang.org/protobuf/proto"

	"github.com/kfrt/kfrt"
	"github.com/kfrt/kfrt/serving/internal/tensorwire"
	"github.com/kfrt/kfrt/serving/internal/tfservingpb"
	"github.com/kfrt/kfrt/tfpb"
)

// describeSignatures returns a SavedModel's own SignatureDefs, whose method and tensor names a loaded model does not
// keep. For any other model it makes them.
func (v *Version) describeSignatures(folder string, tags []string) map[string]*tfpb.SignatureDef {
	if defs := readSignatureDefs(folder, tags); defs != nil {
		return defs
	}
	defs := map[string]*tfpb.SignatureDef{}
	for _, s := range v.signatures {
		defs[s.Name] = &tfpb.SignatureDef{
			Inputs: describeTensors(s.Inputs), Outputs: describeTensors(s.Outputs), MethodName: "tensorflow/serving/predict",
		}
	}
	return defs
}

// readSignatureDefs returns nil unless the folder holds a SavedModel with these tags.
func readSignatureDefs(folder string, tags []string) map[string]*tfpb.SignatureDef {
	var outline tfservingpb.SavedModelOutline
	data, err := os.ReadFile(filepath.Join(folder, "saved_model.pb"))
	if err == nil {
		err = proto.UnmarshalOptions{DiscardUnknown: true}.Unmarshal(data, &outline)
	} else {
		data, _ = os.ReadFile(filepath.Join(folder, "saved_model.pbtxt")) // With no such file, there is no meta graph.
		err = prototext.UnmarshalOptions{DiscardUnknown: true}.Unmarshal(data, &outline)
	}
	if err != nil {
		return nil
	}
	if len(tags) == 0 {
		tags = []string{"serve"}
	}
	asSet := func(tags []string) []string { return slices.Compact(slices.Sorted(slices.Values(tags))) }
	for _, meta := range outline.GetMetaGraphs() {
		if len(outline.GetMetaGraphs()) == 1 || slices.Equal(asSet(meta.GetMetaInfoDef().GetTags()), asSet(tags)) {
			return meta.GetSignatureDef()
		}
	}
	return nil
}

func describeTensors(infos []kfrt.TensorInfo) map[string]*tfpb.TensorInfo {
	described := map[string]*tfpb.TensorInfo{}
	for _, info := range infos {
		shape := tensorwire.ShapeProto(info.Shape.Dims)
		shape.UnknownRank = !info.Shape.KnownRank
		described[info.Name] = &tfpb.TensorInfo{
			Dtype: tfpb.DataType(info.DType), TensorShape: shape, Encoding: &tfpb.TensorInfo_Name{Name: info.Name},
		}
	}
	return described
}
