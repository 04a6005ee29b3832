"""Debian's Chromium, headless and cut off from the network."""

import os
import shutil

from selenium import webdriver
from selenium.webdriver.chrome.service import Service
from selenium.webdriver.support.wait import WebDriverWait

FLAGS = [
    "--headless=new",
    "--window-size=1280,900",
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-dev-shm-usage",
    "--disable-gpu",
    "--host-resolver-rules=MAP * ~NOTFOUND",
]


def start_browser():
    # Without a driver's path, Selenium would download one.
    driver = shutil.which("chromedriver")
    if driver is None:
        raise FileNotFoundError("chromedriver is missing: install chromium and chromium-driver")
    options = webdriver.ChromeOptions()
    # Chromium has no sandbox for root.
    for flag in FLAGS + ["--no-sandbox"] * (os.geteuid() == 0):
        options.add_argument(flag)
    options.set_capability("goog:loggingPrefs", {"browser": "ALL", "performance": "ALL"})
    return webdriver.Chrome(service=Service(driver), options=options)


def load(browser, path):
    """Returns the seconds from asking for the page until its script had drawn everything."""
    browser.get(path.as_uri())
    ready = WebDriverWait(browser, 60, poll_frequency=0.02).until(
        lambda _: browser.execute_script("return document.body.dataset.ready"),
        message="the page's script did not finish",
    )
    return float(ready) / 1e3
