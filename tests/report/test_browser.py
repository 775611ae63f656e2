"""The page in Chromium, with no network."""

import shutil
from contextlib import contextmanager

import pytest
from synthetic import write_sweep

from toprung.analysis import load
from toprung.analysis.report import write_comparison, write_report

LAPTOP, PHONE = 1280, 390

# Pairs of level labels that overlap, and labels that leave their chart.
ILLEGIBLE = """() => [...document.querySelectorAll(".js-plotly-plot")].flatMap((plot) => {
  const frame = plot.getBoundingClientRect();
  const labels = [...plot.querySelectorAll(".xtick text, .ytick text, .xtitle, .ytitle, .annotation-text")]
    .map((text) => [text, text.getBoundingClientRect()]).filter(([, box]) => box.width);
  const beyond = (a) => Math.max(frame.left - a.left, a.right - frame.right, a.bottom - frame.bottom);
  const cut = labels.filter(([, box]) => beyond(box) > 2);
  const level = labels.filter(([text]) => !/rotate\\(-?[1-8]/.test(text.getAttribute("transform")));
  const meet = (a, b) => a.left < b.right - 1 && b.left < a.right - 1 && a.top < b.bottom - 1 && b.top < a.bottom - 1;
  const crowded = level.filter(([one, a]) => level.some(([other, b]) => one !== other && meet(a, b)));
  return [...cut, ...crowded].map(([text]) => `${plot.id}: ${text.textContent}`);
})"""


@pytest.fixture(scope="module")
def browser():
    program = shutil.which("chromium") or shutil.which("chromium-browser") or shutil.which("google-chrome")
    if not program:
        pytest.skip("no Chromium on PATH")
    with pytest.importorskip("playwright.sync_api").sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=program)


@contextmanager
def opened(browser, path, width=LAPTOP):
    """Fails if the page reports a problem or asks for anything."""
    with browser.new_context(viewport={"width": width, "height": 900}, offline=True) as context:
        page, problems = context.new_page(), []
        page.on("console", lambda message: message.type == "error" and problems.append(message.text))
        page.on("pageerror", lambda error: problems.append(str(error)))
        page.on("request", lambda one: one.is_navigation_request() or problems.append(one.url))
        page.goto(path.as_uri())
        yield page
        assert not [problem for problem in problems if not problem.startswith("data:")]


def scroll_through(page):
    for plot in page.locator(".plot:visible").all():
        plot.evaluate("plot => plot.scrollIntoView()")
        plot.locator(".main-svg").first.wait_for()


def column(page, name):
    table = page.locator("#trial-table")
    place = table.locator("th").all_text_contents().index(name)
    return table.locator(f"tbody td:nth-child({place + 1})").all_text_contents()


@pytest.mark.parametrize("width", [LAPTOP, PHONE])
def test_every_chart_is_drawn_when_reached_and_is_legible(browser, usual, width):
    with opened(browser, usual.folder / "report.html", width) as page:
        assert page.locator("#confusion .main-svg").count() == 0
        scroll_through(page)
        assert page.evaluate(ILLEGIBLE) == []
        page.get_by_text("By seconds", exact=True).click()
        scroll_through(page)
        assert page.evaluate(ILLEGIBLE) == []
        panels = sum(len(chart.panels) for chart in usual.plot.charts.values())
        assert page.locator(".js-plotly-plot").count() == panels
        assert page.evaluate("document.documentElement.scrollWidth") == width


def test_the_table_sorts_and_filters(browser, usual):
    with opened(browser, usual.folder / "report.html") as page:
        table, by_rate = page.locator("#trial-table"), usual.trials.sort_values("lr")
        assert len(column(page, "Trial")) == 15
        while table.get_by_text("Show more").is_visible():
            table.get_by_text("Show more").click()
        table.get_by_role("button", name="lr", exact=True).click()
        assert [usual.trials.lr[int(trial)] for trial in column(page, "Trial")] == by_rate.lr.tolist()
        for reverse in (False, True):
            table.get_by_role("button", name="Val. loss").click()
            losses = column(page, "Val. loss")
            known = sorted(usual.trials.val_loss.dropna(), reverse=reverse)
            assert losses == [f"{loss:.4f}" for loss in known] + [""] * (len(losses) - len(known))
        table.get_by_label("Filter").fill("FAILED memory")
        assert sorted(column(page, "Trial")) == ["0", "1"]


def test_a_point_tells_of_its_trial_and_the_legend_hides_a_value(browser, usual):
    with opened(browser, usual.folder / "report.html") as page:
        chart, winner = page.locator("#tradeoff"), usual.verdict.standings[0]
        chart.scroll_into_view_if_needed()
        for name in usual.plot.lineup.colours.keys() - {winner.name}:
            chart.get_by_role("button", name=name, exact=True).click()
        finished = usual.trials.query("stage == 'search' and state == 'complete' and optimizer == @winner.name")
        assert chart.locator(".point").count() == len(finished)
        chart.locator(".point").first.hover(force=True)
        assert f"Trial {finished.trial.iloc[0]}: complete" in chart.locator(".hovertext").text_content()
        chart.locator(".point").first.click(force=True)
        assert column(page, "Trial") == [str(finished.trial.iloc[0])]


def test_names_stay_text(browser, awkward, awkward_names):
    with opened(browser, awkward.folder / "report.html") as page:
        scroll_through(page)
        assert page.title() == "<u>*x*</u> @all · toprung"
        assert page.locator("#confusion .ytick").all_text_contents() == awkward_names
        assert page.locator("#parameters-1 .xtick").all_text_contents() == awkward_names[:6]
        assert page.locator("#parameters-1 .xtitle").text_content() == "<i>$k^$"
        assert page.locator(".recipe code").text_content() == awkward.best.command
        assert page.locator("main u, main a, img[src=x], main i:not(.key)").count() == 0
        point = page.locator("#tradeoff .point").first
        point.hover(force=True)
        hover = page.locator("#tradeoff .hovertext").text_content()
        assert any(f"<i>$k^$: {name}" in hover for name in awkward_names)


def test_a_hundred_classes_stay_legible(browser, tmp_path):
    result = load(write_sweep(tmp_path, classes=100, trials=7))
    with opened(browser, write_report(result), PHONE) as page:
        page.locator("#confusion-0").scroll_into_view_if_needed()
        page.locator("#confusion .ytick").first.wait_for()
        assert page.locator("#confusion .ytick").count() == 100
        assert page.evaluate(ILLEGIBLE) == []


def test_a_comparison_and_an_empty_sweep_open(browser, usual, awkward, tmp_path):
    with opened(browser, write_comparison([usual, awkward], tmp_path), PHONE) as page:
        scroll_through(page)
        assert page.locator("#confusion .heatmaplayer image").count() == 2
        assert page.evaluate(ILLEGIBLE) == []
    with opened(browser, write_report(load(write_sweep(tmp_path, progress=0)))) as page:
        assert page.locator("h1").text_content() == "No trial has finished yet."
