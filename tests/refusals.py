import re


def says(pattern):
    """Return a check for `pytest.raises` on an error's words as the command prints them."""

    def check(error):
        assert re.search(pattern, error.message)
        return True

    return check
