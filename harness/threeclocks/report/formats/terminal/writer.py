"""Collects styled lines, wrapped to the terminal's width."""

from rich.console import Console
from rich.text import Text

from threeclocks.text import printable


class TerminalWriter:
    """The lines written so far. `str()` gives them, with colour codes if `colour` is set."""

    def __init__(self, *, colour: bool, width: int) -> None:
        self.width = width
        self._colour = colour
        self._console = Console(
            width=width, force_terminal=colour, color_system="auto" if colour else None
        )
        self._lines: list[Text] = []

    def __str__(self) -> str:
        for line in self._lines:
            line.rstrip()
        if not self._colour:
            return "".join(f"{line.plain}\n" for line in self._lines)
        with self._console.capture() as captured:
            self._console.print(Text("\n").join(self._lines), soft_wrap=True)
        return captured.get()

    def line(self, *parts: Text | str | tuple[str, str]) -> None:
        """Adds one line, however long. A tuple is some text and its style."""
        self._lines.append(Text.assemble(*parts))

    def paragraph(self, text: Text | str, style: str = "", label: Text | None = None) -> None:
        """Wraps `text`, with `label` before its first line and an indent before the others."""
        if isinstance(text, str):
            text = Text(printable(text), style)
        if label is None:
            label = Text()
        first, *others = self.wrap(text, self.width - label.cell_len)
        self.line(label, first)
        for line in others:
            self.line(" " * label.cell_len, line)

    def section(self, title: str, note: str) -> None:
        self.line()
        self.paragraph(Text.assemble((printable(title), "bold"), (f"  {printable(note)}", "dim")))

    def wrap(self, text: Text, width: int) -> list[Text]:
        """`text` as one or more lines of at most `width` cells."""
        if text.cell_len <= width and "\n" not in text.plain and "\t" not in text.plain:
            return [text]
        return list(text.wrap(self._console, max(width, 1), overflow="fold", tab_size=4))
