"""Opens reports in a browser, and reads back what they draw."""

from fsops.pipeline.job import Job
from fsops.pipeline.review import report

_CHART = """id => {
    const canvas = document.querySelector(`#${id} canvas`);
    const data = canvas && Chart.getChart(canvas).data;
    return data && {labels: data.labels, ...Object.fromEntries(data.datasets.map(set => [set.label, set.data]))};
}"""
_IN_A_FRAME = """text => {
    const frame = Object.assign(document.createElement("iframe"), {sandbox: "allow-scripts", width: 1240, height: 860});
    frame.src = URL.createObjectURL(new Blob([text], {type: "text/html"}));
    document.body.replaceChildren(frame);
    return new Promise(resolve => frame.onload = () => resolve());
}"""


def page_at(monitor, as_of):
    with Job(monitor) as job:
        return report(job, job.instant(as_of))


def in_sandbox(page, text):
    """As MLflow's artifact viewer shows it: from a blob, in a frame that may run scripts and has no origin."""
    page.evaluate(_IN_A_FRAME, text)
    frame = page.query_selector("iframe").content_frame()
    frame.wait_for_selector("body[data-ready]")
    return frame


def chart(frame, name):
    """Its labels and its datasets by name, or None where no chart is drawn."""
    return frame.evaluate(_CHART, name)


def answers(frame):
    return frame.locator(".answers .answer").all_inner_texts()


def listed(frame):
    return frame.locator("#features tbody tr:visible .name").all_text_contents()


def follow(frame, selector):
    """A click that needs no scrolling or unfolding."""
    frame.locator(selector).first.dispatch_event("click")
