"""What the sources of files share."""
