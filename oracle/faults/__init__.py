"""Unusual files and models that TensorFlow takes."""
