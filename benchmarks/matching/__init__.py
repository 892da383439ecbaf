"""Whether the matching rules agree with people, and what they cost."""
