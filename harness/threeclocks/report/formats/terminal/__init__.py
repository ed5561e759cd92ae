"""Text for a terminal. Whatever comes from data goes in as plain text, never as markup."""

from threeclocks.report.formats.terminal.blocks import render

__all__ = ["render"]
