"""What the analysis knows as it goes: objects, their changes, and what two paths share."""
