"""How each phase looks, everywhere: a colour that the colour-blind can tell apart, and a glyph."""

from dataclasses import dataclass

from threeclocks.spans.names import Phase


@dataclass(frozen=True, slots=True)
class PhaseStyle:
    """How one phase is drawn."""

    colour: str
    glyph: str  # so that a bar reads without colour


# In the order in which bars and tables show the phases.
PHASE_STYLES: dict[str, PhaseStyle] = {
    Phase.SETUP: PhaseStyle("#999999", "▁"),
    Phase.WAIT: PhaseStyle("#56b4e9", "░"),
    Phase.THINKING: PhaseStyle("#cc79a7", "▒"),
    Phase.GENERATION: PhaseStyle("#0072b2", "█"),
    Phase.UNSPLIT: PhaseStyle("#6a7fb5", "▞"),
    Phase.TOOLS: PhaseStyle("#e69f00", "▄"),
    Phase.TESTS: PhaseStyle("#009e73", "▓"),
    Phase.VERIFICATION: PhaseStyle("#7fcdb8", "▔"),
    Phase.RETRY: PhaseStyle("#d55e00", "×"),
    Phase.AGENT: PhaseStyle("#b8a800", "≡"),
    Phase.HARNESS: PhaseStyle("#777777", "·"),
}
