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

    from textclf.tracking import landing, server
    from textclf.tracking.reading.history import explained_errors, open_history
    from textclf.tracking.view import shared_path, view_of

    with explained_errors():
        history = open_history()
        experiment, uri = history.experiment_id(options.experiment), history.connection.uri
        if is_server(uri):
            view = view_of(history, experiment)
            print(f"Open {shown_uri(uri).rstrip('/')}{shared_path(history, view)}")
            print('To keep its columns after a reload, click "Override saved view" there.')
            return 0
    port = server.free_port(options.port)
    link = f"http://{server.HOST}:{port}{landing.PATH}"
    print("Starting MLflow...", flush=True)
    with suppress(KeyboardInterrupt), server.serving(uri, port, options.experiment) as process:
        print(f"Open {link}\nCharts: {link}?charts\nCtrl-C stops it.", flush=True)
        raise TextclfError(f"The MLflow server stopped, with code {process.wait()}.")
    return 0
