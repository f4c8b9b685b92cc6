"""`python doomed.py WHEN N ARGUMENTS...` is the command line, killed as it is about to do something for the Nth time.

WHEN is `statement`, or else the end of the name of a database whose commits are counted.
"""

import os
import signal
import sys
from itertools import count

from sqlalchemy import Engine, event

from scoredeck.cli import main
from scoring.runner import writer
from tests.support.experiments import kill_at_mlflow_commit

if __name__ == "__main__":
    when, fatal, times = sys.argv.pop(1), int(sys.argv.pop(1)), count(1)
    if when.startswith("mlflow.db"):
        kill_at_mlflow_commit(when, fatal)

    @event.listens_for(Engine, "before_cursor_execute" if when == "statement" else "commit")
    def die(connection, *_):
        if (when == "statement" or connection.engine.url.database.endswith(when)) and next(times) == fatal:
            os.kill(os.getpid(), signal.SIGKILL)

    # So that even a small run is stored in several writes.
    writer.WRITE_EVERY_SECONDS = 0.001
    main()
