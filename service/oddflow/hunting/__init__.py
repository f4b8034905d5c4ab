"""From flows to ranked incidents, and the forms in which those are shown."""
