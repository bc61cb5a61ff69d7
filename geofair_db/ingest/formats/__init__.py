"""From bytes to frames: one module for each kind of file or source."""
