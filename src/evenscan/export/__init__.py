"""ONNX export, int8 quantization, and evaluation of the exported model."""
