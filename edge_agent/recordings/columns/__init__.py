"""From columns of numbers to signals on a time axis."""
