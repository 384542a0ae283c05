"""Keras blocks, each written once, and their export to ONNX."""
