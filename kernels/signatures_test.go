package kernels_test

import (
	"os"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"google.golang.org/protobuf/proto"

	_ "github.com/kfrt/kfrt/graph" // registers the ops that have no kernel
	_ "github.com/kfrt/kfrt/kernels"
	"github.com/kfrt/kfrt/opmeta"
	"github.com/kfrt/kfrt/tfpb"
)

// lenient marks the ops whose attributes differ from one version of TensorFlow to the next, or only tune its
// scheduler. They declare those that the answer depends on, and so load from any version.
var lenient = map[string]bool{"BatchFunction": true, "_FusedConv2D": true, "_FusedDepthwiseConv2dNative": true}

func TestSignaturesAreTensorFlows(t *testing.T) {
	data, err := os.ReadFile("../testdata/signatures.pb")
	require.NoError(t, err)
	var list tfpb.OpList
	require.NoError(t, proto.Unmarshal(data, &list))
	recorded := map[string]*tfpb.OpDef{}
	for _, def := range list.GetOp() {
		recorded[def.GetName()] = def
	}
	for _, name := range opmeta.Default().Names() {
		if strings.HasPrefix(name, "_Kfrt") {
			continue
		}
		t.Run(name, func(t *testing.T) {
			require.NotNil(t, recorded[name], "TensorFlow has no such op; the names of our own start with _Kfrt")
			want, err := opmeta.FromOpDef(recorded[name])
			require.NoError(t, err)
			got, _ := opmeta.Lookup(name)
			if lenient[name] {
				assert.Equal(t, want.Outputs, got.Outputs, "outputs")
				assert.Equal(t, want.Inputs[:2], got.Inputs[:2], "inputs")
				return
			}
			compareSignatures(t, got, want)
		})
	}
}

func compareSignatures(t *testing.T, got, want *opmeta.Meta) {
	assert.Equal(t, want.Inputs, got.Inputs, "inputs")
	assert.Equal(t, want.Outputs, got.Outputs, "outputs")
	assert.Equal(t, want.IsStateful, got.IsStateful, "stateful")
	assert.False(t, got.IsCommutative && !want.IsCommutative, "commutative")
	assert.ElementsMatch(t, describeAttrs(want), describeAttrs(got), "attributes")
	for _, attr := range got.Attrs {
		// Which dtypes have a kernel is the registry's business, but every other choice must be TensorFlow's.
		if theirs, ok := want.Attr(attr.Name); ok && attr.Kind != opmeta.KindType {
			assert.ElementsMatch(t, theirs.Allowed.GetList().GetS(), attr.Allowed.GetList().GetS(), "the choices of %s", attr.Name)
		}
	}
}

type attrDescription struct {
	name, kind, byDefault string
	isList                bool
	minimum               int64
}

func describeAttrs(op *opmeta.Meta) []attrDescription {
	descriptions := make([]attrDescription, len(op.Attrs))
	for i, attr := range op.Attrs {
		descriptions[i] = attrDescription{name: attr.Name, kind: attr.Kind.String(), isList: attr.IsList, minimum: attr.Minimum}
		if attr.Default != nil {
			descriptions[i].byDefault = opmeta.Format(attr.Default)
		}
	}
	return descriptions
}
