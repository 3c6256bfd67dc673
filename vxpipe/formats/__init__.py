"""Pipeline files, graph JSON and bundles. Only the first need YAML, and none needs onnx."""
