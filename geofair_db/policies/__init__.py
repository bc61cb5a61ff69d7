"""What a user asks for: the options of a policy, its groups and limits, and how a run remembers them."""
