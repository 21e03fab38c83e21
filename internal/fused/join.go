package fused

import (
	"slices"

	"github.com/kfrt/kfrt/opmeta"
	"github.com/kfrt/kfrt/tensor"
)

// OpJoin concatenates its parts along the last axis, or stacks them before it, and then applies
// activation(x*scale + shift) along that axis, unless both are empty. Its attributes are a [Join].
const OpJoin = "_KfrtJoin"

// Join describes a concatenation. Its inputs are the parts, the indices of each table, the scale and the shift.
type Join struct {
	Parts int `attr:"N"`
	// Tables lists, in order, the parts that are matrices whose rows are looked up.
	Tables     []int          `attr:"tables"`
	IndexTypes []tensor.DType `attr:"Tindices"`
	Stacks     bool           `attr:"stacks"`
	Activation Activation     `attr:"activation,alpha"`
}

// IndicesInput returns the position of the indices of the table at a place in Tables.
func (j Join) IndicesInput(table int) int { return j.Parts + table }

// ScaleInput returns the position of the scale.
func (j Join) ScaleInput() int { return j.Parts + len(j.IndexTypes) }

// ShiftInput returns the position of the shift.
func (j Join) ShiftInput() int { return j.ScaleInput() + 1 }

func init() {
	opmeta.Register(opmeta.Op(OpJoin).Input("parts: N * float", "indices: Tindices", "scale: float", "shift: float").Output("output: float").
		Attr("N: int >= 1", "Tindices: list({int32, int64}) >= 0 = []", "tables: list(int) = []", "stacks: bool = false").
		Attr(activationAttrs...).Shape(shapeOf(Join.shape)).Cost(joinCost))
}

func (j Join) shape(c *opmeta.ShapeContext) opmeta.Fact {
	leading := c.Input(0).Splice(-1, 1)
	if slices.Contains(j.Tables, 0) {
		leading = c.Input(j.IndicesInput(0))
	}
	if j.Stacks {
		return leading.Splice(-1, 0, opmeta.Known(j.Parts), c.Input(0).Dim(-1))
	}
	width := opmeta.Known(0)
	for part := range j.Parts {
		width = c.Sum(width, c.Input(part).Dim(-1))
	}
	return leading.Splice(-1, 0, width)
}

// joinCost leaves out the rows of tables that are not read.
func joinCost(c *opmeta.CostContext) opmeta.Cost { return opmeta.Cost{Bytes: 2 * c.Outputs[0].Bytes()} }
