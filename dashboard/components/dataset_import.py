from scoring.store.datasets import Dataset


def upload_dataset() -> Dataset | None:
    return None
