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
	PartTypes []tensor.DType `attr:"Tparts"`
	// Tables lists, in order, the parts that are matrices whose rows are looked up. Only they may be int8.
	Tables     []int          `attr:"tables"`
	IndexTypes []tensor.DType `attr:"Tindices"`
	Stacks     bool           `attr:"stacks"`
	Activation Activation     `attr:"activation,alpha"`
}

// StepBytes is the size of the little-endian float32 that starts each row of an int8 table, and scales the levels
// after it. Beside them, it costs no cache miss of its own.
const StepBytes = 4

// Parts returns the count of parts.
func (j Join) Parts() int { return len(j.PartTypes) }

// IndicesInput returns the position of the indices of the table at a place in Tables.
func (j Join) IndicesInput(table int) int { return j.Parts() + table }

// ScaleInput returns the position of the scale.
func (j Join) ScaleInput() int { return j.Parts() + len(j.IndexTypes) }

// ShiftInput returns the position of the shift.
func (j Join) ShiftInput() int { return j.ScaleInput() + 1 }

func init() {
	opmeta.Register(opmeta.Op(OpJoin).Input("parts: Tparts", "indices: Tindices", "scale: float", "shift: float").Output("output: float").
		Attr("Tparts: list({float, int8}) >= 1", "Tindices: list({int32, int64}) >= 0 = []").
		Attr("tables: list(int) = []", "stacks: bool = false").
		Attr(activationAttrs...).Shape(shapeOf(Join.shape)).Cost(joinCost))
}

func (j Join) shape(c *opmeta.ShapeContext) opmeta.Fact {
	leading := c.Input(0).Splice(-1, 1)
	if slices.Contains(j.Tables, 0) {
		leading = c.Input(j.IndicesInput(0))
	}
	if j.Stacks {
		return leading.Splice(-1, 0, opmeta.Known(j.Parts()), j.width(c, 0))
	}
	width := opmeta.Known(0)
	for part := range j.Parts() {
		width = c.Sum(width, j.width(c, part))
	}
	return leading.Splice(-1, 0, width)
}

func (j Join) width(c *opmeta.ShapeContext, part int) opmeta.Dim {
	if j.PartTypes[part] == tensor.Int8 {
		return c.Difference(c.Input(part).Dim(-1), opmeta.Known(StepBytes))
	}
	return c.Input(part).Dim(-1)
}

// joinCost leaves out the rows of tables that are not read.
func joinCost(c *opmeta.CostContext) opmeta.Cost { return opmeta.Cost{Bytes: 2 * c.Outputs[0].Bytes()} }
