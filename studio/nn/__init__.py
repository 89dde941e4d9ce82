"""This package holds the layers and the weight loading that several families share."""
