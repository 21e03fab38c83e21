"""The ONNX cases: the specification's node tests, and models with ONNX Runtime's answers."""
