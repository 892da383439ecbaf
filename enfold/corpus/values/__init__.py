"""What the cells of a file mean: elements, lists, numbers and dates."""
