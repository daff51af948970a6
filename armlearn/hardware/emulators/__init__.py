"""Controllers that speak their protocol byte for byte, and move a simulated arm."""
