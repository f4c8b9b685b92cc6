"""Times a peer on a file of cases: python -m benchmarks.peers evaluate|loop free|judge FILE WORKERS

`evaluate` is mlflow.genai.evaluate on a new SQLite store. `loop` calls MLflow's ADK scorers and stores nothing.
The time leaves out imports, creating the store and a warm-up, all of which Scoredeck's times include.
"""

import json
import os
import sys
import time
from pathlib import Path


def main(peer, work, file, workers):
    import scoring  # noqa: F401 - switches the libraries' telemetry off

    os.environ["MLFLOW_GENAI_EVAL_MAX_WORKERS"] = workers
    import mlflow
    from google.adk.evaluation.trajectory_evaluator import TrajectoryEvaluator
    from mlflow.genai.scorers import google_adk

    # MLflow cannot construct its ToolTrajectory on this ADK, so it is handed the evaluator.
    google_adk._create_trajectory_evaluator = lambda threshold, _: TrajectoryEvaluator(threshold=threshold)
    kinds = ["ResponseEvaluation"] if work == "judge" else ["ToolTrajectory", "ResponseMatch"]
    scorers = [getattr(google_adk, kind)() for kind in kinds]
    records = map(json.loads, Path(file).read_text("utf-8").splitlines())
    rows = [{key: record[key] for key in ("inputs", "outputs", "expectations")} for record in records]

    def pass_rates(batch):
        if peer == "loop":
            return {scorer.name: sum(scorer(**row).value == "yes" for row in batch) / len(batch) for scorer in scorers}
        metrics = mlflow.genai.evaluate(data=batch, scorers=scorers).metrics
        return {scorer.name: float(metrics[f"{scorer.name}/mean"]) for scorer in scorers}

    if peer == "evaluate":
        os.chdir(Path(file).parent)
        mlflow.set_tracking_uri(f"sqlite:///peer-{os.getpid()}.db")
        mlflow.set_experiment("peer")
    pass_rates(rows[:1])
    start = time.perf_counter()
    rates = pass_rates(rows)
    print(json.dumps({"rate": round(len(rows) / (time.perf_counter() - start), 1), "pass_rates": rates}))


if __name__ == "__main__":
    main(*sys.argv[1:])
