// A custom op, EchoInC, that returns its input. It declares what it needs of TensorFlow's C API,
// because the headers for ops and kernels do not come with the library.

#include <stddef.h>

void *TF_NewStatus(void);
void TF_DeleteStatus(void *status);
void TF_DeleteTensor(void *tensor);
void *TF_NewOpDefinitionBuilder(const char *op);
void TF_OpDefinitionBuilderAddInput(void *builder, const char *spec);
void TF_OpDefinitionBuilderAddOutput(void *builder, const char *spec);
void TF_RegisterOpDefinition(void *builder, void *status);
void *TF_NewKernelBuilder(const char *op, const char *device, void *create, void (*compute)(void *, void *), void *destroy);
void TF_RegisterKernelBuilder(const char *name, void *builder, void *status);
void TF_GetInput(void *context, int index, void **tensor, void *status);
void TF_SetOutput(void *context, int index, const void *tensor, void *status);

static void compute(void *kernel, void *context) {
  void *status = TF_NewStatus(), *input = NULL;
  TF_GetInput(context, 0, &input, status);
  TF_SetOutput(context, 0, input, status);
  TF_DeleteTensor(input);
  TF_DeleteStatus(status);
}

__attribute__((constructor)) static void register_op(void) {
  void *status = TF_NewStatus(), *op = TF_NewOpDefinitionBuilder("EchoInC");
  TF_OpDefinitionBuilderAddInput(op, "x: int32");
  TF_OpDefinitionBuilderAddOutput(op, "y: int32");
  TF_RegisterOpDefinition(op, status);
  TF_RegisterKernelBuilder("EchoInC", TF_NewKernelBuilder("EchoInC", "CPU", NULL, compute, NULL), status);
  TF_DeleteStatus(status);
}
