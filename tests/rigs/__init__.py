"""Stand-ins for hardware, at the outermost edge, and a terminal to run the real program in."""

from pathlib import Path

CHECKOUT = Path(__file__).parents[2]
