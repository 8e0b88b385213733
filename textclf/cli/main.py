"""Picks the command, and turns a mistake into one message."""

import gc
import os
import sys
from importlib import import_module
from typing import NoReturn

from textclf import __version__
from textclf.base.cells import one_line
from textclf.base.errors import TextclfError, suggest
from textclf.cli.terminal import interrupts
from textclf.cli.terminal.output import message_stream

_COMMANDS = {
    "train": "fit and cross-validate a model, and log the run",
    "sweep": "the same for many settings, with a leaderboard",
    "ui": "open the runs in the MLflow UI",
    "compare": "rank runs, and say which tie with the best",
    "reproduce": "rerun a published study",
    "audit": "check a labelled file for problems",
    "predict": "label new texts with a model",
    "evaluate": "score a model on a labelled file, alone or against another",
    "drift": "check whether new texts are like those that a model was trained on",
    "shares": "estimate each class's share of a file that has no labels",
    "explain": "show the terms behind a prediction or a class",
    "export": "write a model as one ONNX file, or as a folder that holds its encoder",
    "cache": "show or clear the cache",
}
_INTERRUPTED = 130


def main(command: str | None = None) -> NoReturn:
    """The program: set the process up, run the command, and exit."""
    # Jobs already fill the cores; idle BLAS threads would only slow the start.
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
    # Imports make a million objects that live for ever, and collecting among them is wasted.
    gc.set_threshold(200_000, 20, 20)
    arguments = [command, *sys.argv[1:]] if command else sys.argv[1:]
    # Standard output is all of predict's work, so that alone may end when nobody reads it.
    sys.stdout = message_stream(sys.stdout, outlives_reader=arguments[:1] != ["predict"])
    sys.stderr = message_stream(sys.stderr, outlives_reader=True)
    try:
        interrupts.listen()
        code = run(arguments)
        interrupts.stop_listening()
    except BaseException:
        interrupts.stop_listening()
        if not interrupts.received:
            raise
        print("Interrupted.", file=sys.stderr, flush=True)
        os._exit(_INTERRUPTED)  # without waiting for a worker that is inside a long call
    gc.freeze()  # spares the last collection
    sys.exit(code)


def run(arguments: list[str]) -> int:
    """Run the command that the first argument names. A mistake becomes one message."""
    name, *rest = arguments or ["--help"]
    if name in ("-h", "--help", "--version"):
        print(f"textclf {__version__}" if name == "--version" else _usage())
        return 0
    try:
        if name not in _COMMANDS:
            raise TextclfError(f"There is no command {name!r}. {suggest(name, _COMMANDS)}")
        if name == "sweep":
            name, rest = "train", ["--multirun", *rest]
        return int(import_module(f"textclf.cli.{name}").main(rest))
    except BrokenPipeError:
        # Such as `predict | head`. Python would complain when it flushes at exit.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        return 0
    except TextclfError as error:
        message = str(error)
    except OSError as error:
        message = f"{error.strerror or error}{f': {error.filename}' if error.filename else ''}."
    except MemoryError:
        message = "Out of memory. Try vectorizer.min_df=2, executor.workers=1 or dataset.limit."
    print("Error:", "\n".join(map(one_line, message.split("\n"))), file=sys.stderr)
    return 1


def _usage() -> str:
    lines = [f"  {name:<10} {purpose}" for name, purpose in _COMMANDS.items()]
    return "\n".join(["usage: textclf COMMAND ...", "", *lines, "", "Each command takes --help."])
