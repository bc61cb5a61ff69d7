"""From rows to ranked lists: algorithms, masks, order, ties and traffic."""
