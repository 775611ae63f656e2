"""Text for a terminal."""


def printable(text: str) -> str:
    """Control characters in a user's text must not reach the terminal."""
    return "".join(letter if letter.isprintable() or letter == "\n" else ascii(letter)[1:-1] for letter in text)
