"""The values that flow through a graph, their descriptions, and geometry."""
