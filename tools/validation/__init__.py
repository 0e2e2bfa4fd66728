"""The comparisons of docs/validation.md, a module for each family of chips."""
