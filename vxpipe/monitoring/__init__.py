"""What a running pipeline says of itself: statistics, metrics, and the preview page."""
