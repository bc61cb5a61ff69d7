"""One module per verb. Each function takes the store first, and becomes a method of `Database`."""
