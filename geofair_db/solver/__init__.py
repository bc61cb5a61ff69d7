"""The re-ranker. It takes arrays and returns arrays, and docs/method.md follows it step by step."""
