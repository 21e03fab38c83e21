//go:build (linux || darwin) && (amd64 || arm64)

package libtensorflow

import (
	"unsafe"

	"github.com/ebitengine/purego"

	"github.com/kfrt/kfrt/status"
)

// Pointers to the opaque types of the C API.
type (
	cStatus  uintptr
	cTensor  uintptr
	cHandle  uintptr
	cContext uintptr
	cOp      uintptr
)

// cBuffer is a TF_Buffer.
type cBuffer struct {
	data   *byte
	length uintptr
	_      uintptr // the deallocator
}

// cString is the memory of a TF_TString, one element of a string tensor.
type cString [24]byte

// api holds the C functions that we call.
type api struct {
	version      func() string
	newStatus    func() cStatus
	deleteStatus func(cStatus)
	getCode      func(cStatus) int32
	message      func(cStatus) string

	loadLibrary  func(path string, s cStatus) uintptr
	getAllOpList func() *cBuffer
	deleteBuffer func(*cBuffer)

	newTensor      func(dtype int32, dims *int64, rank int32, data unsafe.Pointer, size, deallocator, tag uintptr) cTensor
	deleteTensor   func(cTensor)
	tensorData     func(cTensor) unsafe.Pointer
	tensorByteSize func(cTensor) uintptr

	stringInit    func(*cString)
	stringCopy    func(dst *cString, src *byte, size uintptr)
	stringData    func(*cString) *byte
	stringSize    func(*cString) uintptr
	stringDealloc func(*cString)

	newContextOptions    func() uintptr
	deleteContextOptions func(uintptr)
	newContext           func(options uintptr, s cStatus) cContext

	newHandle     func(cTensor, cStatus) cHandle
	deleteHandle  func(cHandle)
	handleType    func(cHandle) int32
	handleRank    func(cHandle, cStatus) int32
	handleDim     func(cHandle, int32, cStatus) int64
	resolveHandle func(cHandle, cStatus) cTensor

	newOp    func(ctx cContext, name string, s cStatus) cOp
	deleteOp func(cOp)
	setAttr  func(op cOp, name string, value *byte, size uintptr, s cStatus)
	addInput func(cOp, cHandle, cStatus)
	execute  func(op cOp, outputs *cHandle, count *int32, s cStatus)
}

func loadAPI(path string) (*api, error) {
	library, err := purego.Dlopen(path, purego.RTLD_LAZY|purego.RTLD_LOCAL)
	if err != nil {
		return nil, status.Errorf(status.NotFound, "cannot load TensorFlow's C library from %q: %w", path, err)
	}
	c := new(api)
	for name, function := range map[string]any{
		"TF_Version": &c.version, "TF_NewStatus": &c.newStatus, "TF_DeleteStatus": &c.deleteStatus,
		"TF_GetCode": &c.getCode, "TF_Message": &c.message,

		"TF_LoadLibrary": &c.loadLibrary, "TF_GetAllOpList": &c.getAllOpList, "TF_DeleteBuffer": &c.deleteBuffer,

		"TF_NewTensor": &c.newTensor, "TF_DeleteTensor": &c.deleteTensor,
		"TF_TensorData": &c.tensorData, "TF_TensorByteSize": &c.tensorByteSize,

		"TF_StringInit": &c.stringInit, "TF_StringCopy": &c.stringCopy, "TF_StringDealloc": &c.stringDealloc,
		"TF_StringGetDataPointer": &c.stringData, "TF_StringGetSize": &c.stringSize,

		"TFE_NewContextOptions": &c.newContextOptions, "TFE_DeleteContextOptions": &c.deleteContextOptions,
		"TFE_NewContext": &c.newContext,

		"TFE_NewTensorHandle": &c.newHandle, "TFE_DeleteTensorHandle": &c.deleteHandle,
		"TFE_TensorHandleDataType": &c.handleType, "TFE_TensorHandleNumDims": &c.handleRank,
		"TFE_TensorHandleDim": &c.handleDim, "TFE_TensorHandleResolve": &c.resolveHandle,

		"TFE_NewOp": &c.newOp, "TFE_DeleteOp": &c.deleteOp, "TFE_OpSetAttrValueProto": &c.setAttr,
		"TFE_OpAddInput": &c.addInput, "TFE_Execute": &c.execute,
	} {
		address, err := purego.Dlsym(library, name)
		if err != nil {
			return nil, status.Errorf(status.InvalidArgument, "%q is not the C library of TensorFlow 2: %w", path, err)
		}
		purego.RegisterFunc(function, address)
	}
	return c, nil
}

// try gives calls a TF_Status, and returns what they leave in it. Its codes are also ours.
func (c *api) try(calls func(cStatus)) error {
	s := c.newStatus()
	defer c.deleteStatus(s)
	calls(s)
	if code := c.getCode(s); code != 0 {
		// The message can hold text from the model.
		return status.Errorf(status.Code(code), "TensorFlow says %q", c.message(s))
	}
	return nil
}

func (c *api) isOK(s cStatus) bool { return c.getCode(s) == 0 }
