"""Text for a terminal, with or without colour."""

STYLES = {
    "title": "1;4",
    "heading": "1",
    "faint": "2",
    "label": "1",
    "note": "36",
    "guard": "33",
    "branch": "35",
    "slow": "35",
    "exit": "2",
    "counter": "2",
    "compiled": "32",
    "inlined": "32",
    "direct": "32",
    "mixed": "33",
    "dynamic": "31",
    "deoptimised": "33",
    "discarded": "31",
    "refused": "31",
    "interpreted": "33",
    "native": "32",
    "builtin": "34",
    "collector": "35",
}
# A program's text must not be able to send commands to the terminal.
CONTROLS = {code: f"\\x{code:02x}" for code in [*range(9), *range(10, 32), *range(127, 160)]}
WIDEST_COLUMN = 52


class Page:
    def __init__(self, *, has_colour: bool = False) -> None:
        self.has_colour = has_colour
        self.lines: list[str] = []

    def text(self) -> str:
        return "\n".join(self.lines).strip("\n")

    def add(self, *parts: str | tuple[str, str]) -> None:
        """Each part is text, or a style and text."""
        line = ""
        for part in parts:
            style, text = ("", part) if isinstance(part, str) else part
            text = text if text.isprintable() else text.translate(CONTROLS)
            line += f"\x1b[{STYLES[style]}m{text}\x1b[0m" if self.has_colour and style in STYLES and text else text
        self.lines.append(line.rstrip())

    def heading(self, text: str, style: str = "heading") -> None:
        self.add()
        self.add((style, text))
