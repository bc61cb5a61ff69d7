"""From rows to ranked lists: masks, order and traffic."""
