"""Follow the advice in a refusal, as a user would who pastes it into a shell."""

import shlex


def queries_in(error):
    """Return the value of each --query in the command's message."""
    queries = []
    for rest in error.message.split("--query ")[1:]:
        if rest[0] in "'\"":
            words = shlex.shlex(rest, posix=True)
            words.whitespace_split = True
            queries.append(words.get_token().rstrip(".,"))
    return queries
