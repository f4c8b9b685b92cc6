"""`python doomed.py DATABASE N ARGUMENTS...` is the command line, killed as it is about to make its Nth commit."""

import os
import signal
import sys
from itertools import count

from sqlalchemy import Engine, event

from scoredeck.cli import main

if __name__ == "__main__":
    database, fatal, commits = sys.argv.pop(1), int(sys.argv.pop(1)), count(1)

    @event.listens_for(Engine, "commit")
    def die(connection):
        if connection.engine.url.database.endswith(database) and next(commits) == fatal:
            os.kill(os.getpid(), signal.SIGKILL)

    main()
