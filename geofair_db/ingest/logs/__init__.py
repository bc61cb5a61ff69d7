"""From rows to impressions, and how a new batch joins its log."""
