"""Two published simulation studies that are bundled as a user would write them, and their results."""
