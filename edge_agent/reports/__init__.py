"""Static pages and text."""
