"""From lines of text to rows of numbers."""
