"""Reading what earlier releases stored. Nothing here is needed for state that this release made."""
