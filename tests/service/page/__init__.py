"""A package, so that its browser and its service end when its tests do."""
