"""The live parts of the screen, drawn with the Line API."""
