"""Check and tidy what the user says about groups: labels of items, segments of users, and targets."""
