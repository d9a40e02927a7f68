"""Export to ONNX."""

__all__: list[str] = []
