"""Start the MLflow UI on these runs, and print a link to their table."""

import argparse
from contextlib import suppress

from textclf.base.errors import TextclfError
from textclf.tracking.location import is_server, shown_uri


def main(arguments: list[str]) -> int:
    """Run `textclf ui`, and return its exit code."""
    parser = argparse.ArgumentParser("textclf ui", description=__doc__)
    parser.add_argument("experiment", nargs="?", help="default: the one with the latest run")
    parser.add_argument("--port", type=int, help="default: 5000, or any free one")
    options = parser.parse_args(arguments)

    from textclf.tracking import server
    from textclf.tracking.history import explained_errors, open_history
    from textclf.tracking.view import publish_view

    with explained_errors():
        history = open_history()
        path = publish_view(history, history.experiment_id(options.experiment))
    uri = history.connection.uri
    if is_server(uri):
        print(f"Open {shown_uri(uri).rstrip('/')}{path}")
        return 0
    port = server.free_port(options.port)
    print("Starting MLflow...", flush=True)
    with suppress(KeyboardInterrupt), server.serving(uri, port) as process:
        print(f"Open http://{server.HOST}:{port}{path}\nCtrl-C stops it.", flush=True)
        raise TextclfError(f"The MLflow server stopped, with code {process.wait()}.")
    return 0
