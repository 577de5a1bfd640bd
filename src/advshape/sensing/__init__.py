"""How an object becomes the clouds that a model sees."""
