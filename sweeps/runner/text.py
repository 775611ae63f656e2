"""Text for a terminal."""

from collections.abc import Mapping


def printable(text: str) -> str:
    """Control characters in a user's text must not reach the terminal."""
    return "".join(letter if letter.isprintable() or letter == "\n" else ascii(letter)[1:-1] for letter in text)


def settings(config: Mapping[str, object]) -> str:
    def brief(value: object) -> str:
        return (
            f"{value:.3g}"
            if isinstance(value, float)
            else str(value).lower()
            if isinstance(value, bool)
            else str(value)
        )

    return " ".join(f"{name}={brief(value)}" for name, value in config.items())
