"""The split and the seven models. They work on arrays, which stored_ratings.py reads for them."""
