"""Check what users say of groups, targets and segments, for the verbs that load them."""
