"""A command that reads one recording refuses a second -i."""

import pytest

COMMANDS = ["report", "script", "inject", "evlist", "buildid-list", "archive", "stat report"]


@pytest.mark.parametrize("command", COMMANDS)
def test_a_second_input_is_refused(work, command):
    message = work.perk_error(*command.split(), "-i", "one", "-i", "two")
    assert "reads one recording, and was given 'one' and 'two'" in message
