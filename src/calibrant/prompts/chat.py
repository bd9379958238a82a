"""What a chat template writes around a user's message, found by giving it a marker as the message."""

_MARKER = "\ufdd1"
MESSAGES = [{"role": "user", "content": _MARKER}]


def wrapper(conversation: str) -> tuple[str, str]:
    """The text before and after the message, given `MESSAGES` in the template. The next token is the answer."""
    opening, closing = conversation.split(_MARKER)
    is_thinking = closing.rstrip().endswith("<think>")  # some templates always open a thought
    return opening, closing + "\n</think>\n\n" * is_thinking
