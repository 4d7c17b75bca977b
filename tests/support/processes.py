"""Processes that run beside a test, which talks to them through pipes."""

import subprocess
from contextlib import contextmanager

PIPES = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True}


@contextmanager
def running(work, *words, **options):
    """Kills the process on leaving, if it still runs."""
    words = [str(word) for word in words]
    options = PIPES | options
    with subprocess.Popen(words, cwd=work.folder, env=work.environment, **options) as process:
        try:
            yield process
        finally:
            process.kill()


@contextmanager
def ready(work, *words, **options):
    """The same for a program that prints "ready" once it can be measured."""
    with running(work, *words, **options) as process:
        assert process.stdout.readline() == "ready\n"
        yield process


def tell(process, text):
    process.stdin.write(text)
    process.stdin.flush()
