// Package libtensorflow lets real TensorFlow execute the ops that kfrt has no kernel for. It loads
// TensorFlow's C library at run time, with no cgo, and drives its eager API:
//
//	tf, err := libtensorflow.Open("/opt/tensorflow/lib/libtensorflow.so", libtensorflow.Options{})
//	model, err := kfrt.Load("model", kfrt.WithKernels(fallback.WithForeignRuntime(tf, nil, nil)))
//
// Importing the package makes a binary dynamically linked, which is why nothing in kfrt does unless asked.
// It is available on Linux and macOS, on amd64 and arm64.
//
// # What is given up
//
// TensorFlow runs inside the process, with threads and memory of its own. kfrt's limits do not bound what
// it allocates, a running op cannot be cancelled, and a fatal check in one of its kernels ends the process.
// Use it for models that you trust.
package libtensorflow
