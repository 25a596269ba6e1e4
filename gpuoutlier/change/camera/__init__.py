"""Fixed cameras: removing a shift, and learning the empty scene from several frames."""
