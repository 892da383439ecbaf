"""The tools that Enfold offers to agents, over the Model Context Protocol."""
