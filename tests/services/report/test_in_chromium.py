"""One page from the command, with a real video, in a real browser."""

import json
import os
from dataclasses import replace

import pytest
from selenium import webdriver
from selenium.webdriver.support.wait import WebDriverWait

from footfall.core.env_config import EnvConfig
from footfall.core.model_file import Model, Origin
from footfall.core.policy import Policy
from footfall.sims.task import describe

NAME = "<img src=x onerror=alert(1)> $x^$ & {{ 1 + 1 }}"
ARGUMENT = "</style></svg><script>alert(2)</script>"
STAGE = "<b>$\\frac{$</b>" + "w" * 200
FLAGS = (
    "--headless --disable-gpu --disable-quic --no-first-run --disable-background-networking "
    "--disable-component-update --disable-sync"
)


@pytest.fixture(scope="module")
def browser(program):
    options = webdriver.ChromeOptions()
    options.binary_location = program("chromium")
    for flag in FLAGS.split() + ["--no-sandbox"] * (os.geteuid() == 0):
        options.add_argument(flag)
    options.set_capability("goog:loggingPrefs", {"performance": "ALL", "browser": "ALL"})
    with webdriver.Chrome(options, webdriver.ChromeService(program("chromedriver"))) as browser:
        yield browser


@pytest.fixture(scope="module")
def answer(browser, lasting_user, stored_run):
    """The command's, once the browser has its page."""
    folder, env = lasting_user.folder, {"id": "Pendulum-v1", "kwargs": {ARGUMENT: ARGUMENT}}
    filmed = stored_run(folder / NAME, env=env, curriculum=[{"name": STAGE}, {}])
    for line in range(1, 9):
        filmed.note(line, 100 * line, stage=line // 5, env_reward=line**2, fall_rate=1 / line)
    filmed.save()
    model = Model.read(file := filmed.path / "zoo/000001.safetensors")
    hopper = EnvConfig("Hopper-v5", {"terminate_when_unhealthy": False}, time_limit=25)
    policy = Policy(describe([hopper]).spaces, model.header.algorithm)
    Model.of(policy, hopper, Origin(note=ARGUMENT)).write(file)

    foreign = stored_run(folder / "foreign")
    (folder / "named.py").write_text("open('imported', 'w')")
    named = model.with_header(env=replace(model.header.env, id="named:Env-v0"))
    named.write(foreign.path / "zoo/000001.safetensors")

    answer = lasting_user.json("report", NAME, "foreign", "--out", "page.html")
    browser.get_log("performance")  # of its own start
    browser.get((folder / "page.html").as_uri())
    return answer


def test_the_video_plays_and_nothing_is_fetched(answer, browser):
    assert answer["videos"] == 1
    browser.execute_script("document.querySelector('video').scrollIntoView()")  # it starts in view
    has_played = "const v = document.querySelector('video'); return v.played.length && v.videoWidth"
    WebDriverWait(browser, 60, 0.1).until(lambda _: browser.execute_script(has_played))
    assert browser.execute_script("return document.querySelector('video').duration") > 0.1
    events = [json.loads(line["message"])["message"] for line in browser.get_log("performance")]
    urls = [e["params"]["request"]["url"] for e in events if e["method"].endswith("WillBeSent")]
    assert [url for url in urls if not url.startswith("data:")] == [browser.current_url]
    assert browser.get_log("browser") == []  # where the page's own policy would report a request


def test_a_model_that_names_code_leaves_a_line_in_place_of_its_video(answer, browser, lasting_user):
    line = "the model names Python code or a file; if you trust it, add --env named:Env-v0"
    assert line in browser.find_element("tag name", "main").text
    assert f"foreign: No video of model 000001: {line}" in answer["notes"]
    assert not (lasting_user.folder / "imported").exists()


def test_users_text_stays_text(answer, browser):
    text = browser.find_element("tag name", "main").text
    assert all(each in text for each in (NAME, f"env.kwargs.{ARGUMENT}", STAGE))
    assert browser.find_elements("css selector", "script, img, td b") == []


@pytest.mark.parametrize("width", [360, 1280])
def test_it_fits_the_window(answer, browser, width):
    metrics = {"width": width, "height": 800, "deviceScaleFactor": 1, "mobile": False}
    browser.execute_cdp_cmd("Emulation.setDeviceMetricsOverride", metrics)
    assert browser.execute_script("return document.documentElement.scrollWidth") <= width
    sizes = [chart.size for chart in browser.find_elements("css selector", ".chart svg")]
    assert len(sizes) == 7
    assert all(250 < size["width"] < width and size["height"] > 120 for size in sizes)
