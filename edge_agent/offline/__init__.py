"""Work on recordings rather than live streams: extracting features, replaying, evaluating, reporting."""
