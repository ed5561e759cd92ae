from threeclocks.text import wrapped


def test_a_long_message_wraps_between_words_and_its_last_command_stays_whole():
    command = f"threeclocks run --resume 1 --db '{'a folder/' * 15}t.duckdb'"
    prose = "Stopped: " + "see code/batch-flush " * 10 + "To do the rest:"
    *lines, last = wrapped(f"{prose} {command}").splitlines()
    assert last == f"  {command}"
    assert max(map(len, lines)) <= 100 and " ".join(lines).split() == prose.split()


def test_a_short_message_is_left_as_it_is():
    message = "rejected   0.3 s  To watch it in a browser: threeclocks view"
    assert wrapped(message) == message
