"""Other engines. Each is a program that converts a model, or times it as felsic bench does."""
