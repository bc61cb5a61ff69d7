"""The split and the seven models. They work on arrays and never see a connection."""
