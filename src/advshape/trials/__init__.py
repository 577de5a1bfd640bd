"""One object, from a shape to a judged result."""
