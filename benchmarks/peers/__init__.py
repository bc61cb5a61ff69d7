"""Run other re-rankers beside ours, on the same candidates."""
