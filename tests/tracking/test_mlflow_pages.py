"""A published run in MLflow's own pages."""

from playwright.sync_api import expect

from scoring.tracking.experiments import run_url
from scoring.tracking.feedback import LABEL_NAME
from scoring.tracking.publish import send_labels
from scoring.tracking.records import HumanLabel
from tests.support.browser import chromium
from tests.tracking.publications import attempt, publication, publish

SLOW = 60_000


def test_the_run_is_among_the_evaluation_runs_with_traces_and_assessments(server, server_url, experiment):
    sent = publication([attempt(1), attempt(2)], experiment)
    run_id = publish(sent)
    send_labels(sent.run_id, run_id, [HumanLabel(attempt(1), "support", False, "Wrong day.")])

    with chromium() as browser:
        page = browser.new_page(viewport={"width": 2400, "height": 1000})
        page.set_default_timeout(SLOW)
        # MLflow's assistant looks for a model server.
        page.route(
            lambda url: not url.startswith(server_url) or "/mlflow/assistant" in url, lambda route: route.abort()
        )
        page.goto(run_url(run_id))
        expect(page.get_by_text("ToolTrajectory/pass_rate").first).to_be_visible(timeout=SLOW)

        page.goto(f"{server_url}/#/experiments/{server.get_run(run_id).info.experiment_id}/evaluation-runs")
        page.get_by_role("row").get_by_text("v2", exact=True).click()
        for name in ("ToolTrajectory", "ResponseMatch", LABEL_NAME):
            expect(page.get_by_role("columnheader").get_by_text(name).first).to_be_visible(timeout=SLOW)
        failed = page.get_by_role("row").filter(has_text="Trip 1 is booked.")
        expect(failed.get_by_text("No", exact=True)).to_have_count(2, timeout=SLOW)

        failed.get_by_text("Fly me to 東京, trip 1").click()
        expect(page.get_by_text("price", exact=True).first).to_be_visible(timeout=SLOW)
