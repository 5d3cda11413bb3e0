"""Shortening one text: kinds of output rate its lines, and one renderer writes the markers."""
