"""The one analysis of a text, which every source and veto reads."""
