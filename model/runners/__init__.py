"""What runs a text model: torch, which is the reference, or ONNX Runtime."""
