"""What is stored besides pipeline files: graph JSON and bundles. Neither needs YAML or onnx."""
