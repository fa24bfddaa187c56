"""Noticing that a server has cut a prompt, which only its count of tokens gives away."""

import re
from collections.abc import Sequence

from methods.core.chat import Message, text_of

SMALLEST_WINDOW = 256
SMALLEST_DEFAULT_WINDOW = 2048
WORD = re.compile(r"[^\W\d_]{2,}")


def was_cut(messages: Sequence[Message], counted: int, cuts_to_window: bool) -> bool:
    """`cuts_to_window` is for a server that is known to, where filling one exactly is enough."""
    if counted < SMALLEST_WINDOW - 1:
        return False  # No window is so small, so it is the count that is wrong.
    fills_a_window = 1 in (counted.bit_count(), (counted + 1).bit_count())
    if fills_a_window and cuts_to_window and counted >= SMALLEST_DEFAULT_WINDOW - 1:
        return True
    # Prose has about 4 characters to a token, and no word is less than one.
    if sum(len(text_of(message["content"])) for message in messages) <= 5 * counted:
        return False
    words = sum(len(WORD.findall(text_of(message["content"]))) for message in messages)
    return fills_a_window or words > 1.1 * counted
