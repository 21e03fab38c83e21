package machine

import (
	"fmt"
	"go/types"
	"strings"

	"github.com/mmcloughlin/avo/attr"
	"github.com/mmcloughlin/avo/gotypes"
	"github.com/mmcloughlin/avo/ir"
	"github.com/mmcloughlin/avo/operand"
	"github.com/mmcloughlin/avo/pass"
	"github.com/mmcloughlin/avo/printer"
	"github.com/mmcloughlin/avo/reg"
	"github.com/mmcloughlin/avo/x86"
)

// amd64 is the back end for AVX2 and AVX-512. avo checks each instruction's form and prints it.
type amd64 struct {
	m     *Machine
	file  ir.File
	nodes []ir.Node
}

var amd64Integers = []reg.GPPhysical{
	reg.RAX, reg.RBX, reg.RCX, reg.RDX, reg.RSI, reg.RDI, reg.R8, reg.R9, reg.R10, reg.R11, reg.R12, reg.R13, reg.R14, reg.R15,
}

func (b *amd64) emit(instruction *ir.Instruction, err error) {
	if err != nil {
		panic(fmt.Sprintf("machine: in %s: %v", b.m.current.name, err))
	}
	b.nodes = append(b.nodes, instruction)
}

func gp(r Reg) reg.GPPhysical { return amd64Integers[r-1] }

func (b *amd64) mem(at Mem) operand.Mem {
	var result operand.Mem
	switch at.space {
	case inRegister:
		result = operand.Mem{Symbol: operand.Symbol{Name: at.symbol}, Base: gp(at.base), Disp: at.offset}
	case inArguments:
		result = operand.NewParamAddr(at.symbol, at.offset)
	case inFrame:
		result = operand.NewStackAddr(at.offset)
	case inConstants:
		result = operand.NewDataAddr(operand.NewStaticSymbol("constants"), at.offset)
	}
	if at.index != 0 {
		result = result.Idx(gp(at.index), uint8(at.scale))
	}
	return result
}

func (b *amd64) intOperand(x Int) operand.Op {
	switch x := x.(type) {
	case Reg:
		return gp(x)
	case Imm:
		return operand.I32(x)
	default:
		return b.mem(x.(Mem))
	}
}

func (b *amd64) set(dst Reg, src Int)     { b.emit(x86.MOVQ(b.intOperand(src), gp(dst))) }
func (b *amd64) storeInt(at Mem, src Reg) { b.emit(x86.MOVQ(gp(src), b.mem(at))) }
func (b *amd64) address(dst Reg, at Mem)  { b.emit(x86.LEAQ(b.mem(at), gp(dst))) }

func (b *amd64) integer(op integerOp, dst, a Reg, x Int) {
	constant, isConstant := x.(Imm)
	other, isRegister := x.(Reg)
	switch {
	case op == intMul && isConstant:
		b.emit(x86.IMUL3Q(operand.I32(constant), gp(a), gp(dst)))
		return
	case op == intAdd && dst != a && isConstant:
		b.address(dst, At(a, int(constant)))
		return
	case op == intAdd && dst != a && isRegister:
		b.address(dst, At(a, 0).Indexed(other, 1))
		return
	case dst != a && dst == other:
		panic("machine: the destination is the second source")
	}
	b.m.Set(dst, a)
	switch op {
	case intAdd:
		b.emit(x86.ADDQ(b.intOperand(x), gp(dst)))
	case intSub:
		b.emit(x86.SUBQ(b.intOperand(x), gp(dst)))
	case intMul:
		b.emit(x86.IMULQ(b.intOperand(x), gp(dst)))
	case intAnd:
		b.emit(x86.ANDQ(b.intOperand(x), gp(dst)))
	case intShiftLeft:
		b.emit(x86.SHLQ(operand.U8(constant), gp(dst)))
	case intShiftRight:
		b.emit(x86.SARQ(operand.U8(constant), gp(dst)))
	}
}

var amd64Conditions = map[Cond]struct {
	jump func(operand.Op) (*ir.Instruction, error)
	move func(src, dst operand.Op) (*ir.Instruction, error)
}{
	Equal: {x86.JEQ, x86.CMOVQEQ}, NotEqual: {x86.JNE, x86.CMOVQNE},
	Less: {x86.JLT, x86.CMOVQLT}, GreaterEqual: {x86.JGE, x86.CMOVQGE},
	LessEqual: {x86.JLE, x86.CMOVQLE}, Greater: {x86.JGT, x86.CMOVQGT},
}

func (b *amd64) setIf(dst, src Reg, cond Cond, a Reg, x Int) {
	b.emit(x86.CMPQ(gp(a), b.intOperand(x)))
	b.emit(amd64Conditions[cond].move(gp(src), gp(dst)))
}

func (b *amd64) prefetch(at Mem, level Cache) {
	if level == L1 {
		b.emit(x86.PREFETCHT0(b.mem(at)))
	} else {
		b.emit(x86.PREFETCHT1(b.mem(at)))
	}
}

func (b *amd64) label(l Label, align bool) {
	if align {
		b.emit(&ir.Instruction{Opcode: "PCALIGN", Operands: []operand.Op{operand.U8(64)}}, nil)
	}
	b.nodes = append(b.nodes, ir.Label(l))
}

func (b *amd64) jump(l Label) { b.emit(x86.JMP(operand.LabelRef(l))) }

func (b *amd64) branch(cond Cond, a Reg, x Int, l Label) {
	b.emit(x86.CMPQ(gp(a), b.intOperand(x)))
	b.emit(amd64Conditions[cond].jump(operand.LabelRef(l)))
}

func (b *amd64) countDown(counter Reg, l Label) {
	b.emit(x86.DECQ(gp(counter)))
	b.emit(x86.JGT(operand.LabelRef(l)))
}

func (b *amd64) comment(text string) { b.nodes = append(b.nodes, ir.NewComment(text)) }

func (b *amd64) flushDenormals(saved Mem) {
	const flushToZero, denormalsAreZero = 1 << 15, 1 << 6
	control, changed := gp(b.m.Reg()).As32(), b.mem(saved.Plus(4))
	b.emit(x86.VSTMXCSR(b.mem(saved)))
	b.emit(x86.MOVL(b.mem(saved), control))
	b.emit(x86.ORL(operand.U32(flushToZero|denormalsAreZero), control))
	b.emit(x86.MOVL(control, changed))
	b.emit(x86.VLDMXCSR(changed))
}

func (b *amd64) restoreControl(saved Mem) { b.emit(x86.VLDMXCSR(b.mem(saved))) }

func (b *amd64) finish(f *function) {
	b.emit(x86.VZEROUPPER())
	b.emit(x86.RET())
	function := ir.NewFunction(f.name)
	signature := types.NewSignatureType(nil, nil, nil, tuple(f.params), tuple(f.results), false)
	function.SetSignature(gotypes.NewSignature(nil, signature))
	function.AllocLocal(f.frameBytes)
	if f.frameBytes <= smallFrame {
		function.Attributes = attr.NOSPLIT
	}
	function.Nodes, b.nodes = b.nodes, nil
	b.file.AddSection(function)
}

// tuple describes parameters to avo, which needs only their sizes and the spelling of their types.
func tuple(list []parameter) *types.Tuple {
	var variables []*types.Var
	for _, p := range list {
		underlying := types.Typ[types.Int64]
		if p.size == floatBytes {
			underlying = types.Typ[types.Float32]
		}
		named := types.NewNamed(types.NewTypeName(0, nil, p.goType, nil), underlying, nil)
		variables = append(variables, types.NewParam(0, nil, p.name, named))
	}
	return types.NewTuple(variables...)
}

func (b *amd64) text() (string, error) {
	if err := pass.Concat(pass.Verify, pass.FunctionPass(pass.RequiredISAExtensions)).Execute(&b.file); err != nil {
		return "", err
	}
	printed, err := printer.NewGoAsm(printer.Config{}).Print(&b.file)
	_, withoutHeader, _ := strings.Cut(string(printed), "\n")
	return withoutHeader, err
}
