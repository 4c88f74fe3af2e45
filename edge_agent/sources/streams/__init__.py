"""What the sources of sample streams share."""
