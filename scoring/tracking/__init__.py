"""MLflow: its experiments, publishing runs to it, and its datasets and traces as sources of cases.

MLflow itself is imported only in a worker process (see `process`). A function whose first parameter is `client`
runs there.
"""
