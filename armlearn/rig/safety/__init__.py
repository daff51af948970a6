"""Moving a serial arm only as far as its measurements have shown to be safe."""
