"""The page that `--report` writes. Where Chromium is installed, it is also opened and clicked in."""

import itertools
import json
import os
import shutil
import subprocess
import sys
from html.parser import HTMLParser
from pathlib import Path

MARKUP = "</script><img src=x onerror=alert(1)>&amp;"
PROGRAM = f"""\
import time
def inner(x):
    return 3 / x if x else "{MARKUP}"
def work(x):
    for _ in range(100_000):
        x = inner(x)
inner.__code__ = inner.__code__.replace(co_qualname='"><img>')
while time.thread_time() < 0.3: work(1.5)
while time.thread_time() < 0.6: sorted(range(10_000))
"""
FLAGS = """--headless --disable-gpu --disable-quic --no-first-run --disable-background-networking
    --disable-component-update --disable-sync --user-data-dir=browser --remote-debugging-pipe --window-size=1500,900"""


class Reader(HTMLParser):
    tags, text = (), ""

    def handle_starttag(self, tag, attrs):
        self.tags += (tag,)
        assert not any(name == "src" or name == "href" and value[0] != "#" for name, value in attrs), attrs

    def handle_data(self, data):
        self.text += data


class Browser:
    """Speaks the DevTools protocol, over descriptors 3 and 4."""

    def __init__(self, executable, page):
        flags = FLAGS.split() + ["--no-sandbox"] * (os.geteuid() == 0)
        command = ["sh", "-c", 'exec "$@" 3<&0 4>&1 >/dev/null 2>&1', "sh", executable, *flags]
        self.process = subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE)
        self.numbers, self.session, self.events = itertools.count(1), {}, []
        target = self.ask("Target.createTarget", url="about:blank")
        self.session = self.ask("Target.attachToTarget", **target, flatten=True)
        for domain in ["Page", "Runtime", "Log"]:
            self.ask(f"{domain}.enable")
        self.ask("Page.navigate", url=page.absolute().as_uri())
        while not self.evaluate("location.protocol === 'file:' && document.readyState === 'complete'"):
            pass

    def ask(self, method, **parameters):
        number = next(self.numbers)
        request = {"id": number, "method": method, "params": parameters, **self.session}
        os.write(self.process.stdin.fileno(), json.dumps(request).encode() + b"\0")
        while True:
            message = json.loads(b"".join(iter(lambda: self.process.stdout.read(1) or 1 / 0, b"\0")))
            if message.get("id") == number:
                return message["result"]
            self.events.append(message.get("method"))

    def evaluate(self, script):
        return self.ask("Runtime.evaluate", expression=script, returnByValue=True)["result"].get("value")


def click_around(browser):
    box = "[...document.querySelectorAll('.flame button')].find(it => it.textContent === 'work')"
    share = f"{box}.offsetWidth / {box}.parentNode.clientWidth"
    assert 0.1 < browser.evaluate(share) < 0.9
    assert browser.evaluate(f"{box}.click(), {share}") > 0.99
    assert browser.evaluate(f"document.querySelector('.flame button').click(), {share}") < 0.9

    browser.evaluate("""document.querySelector('.pane.source [data-line="6"]').click()""")
    panes = "[...document.querySelectorAll('.pane:not([hidden]):has(.chosen)')].map(it => it.classList[1])"
    assert browser.evaluate(panes) == ["source", "tokens", "ast", "bytecode", "types", "ir", "machine"]
    assert browser.evaluate("new Set([...document.querySelectorAll('.pane')].map(it => it.offsetLeft)).size") >= 4
    assert browser.evaluate("document.documentElement.scrollWidth <= innerWidth")
    assert MARKUP in browser.evaluate("document.body.innerText")
    assert not {"Runtime.exceptionThrown", "Log.entryAdded", "Page.javascriptDialogOpening"} & set(browser.events)


Path("<b>.py").write_text(PROGRAM)
command = [sys.executable, "--profile", "--explain=work", "--report", "page.html", "<b>.py"]
subprocess.run(command, capture_output=True, check=True)
reader = Reader()
reader.feed(Path("page.html").read_text())
assert "img" not in reader.tags and reader.tags.count("script") == 1
assert MARKUP in reader.text and '"><img>' in reader.text and "<b>.py" in reader.text

if executable := shutil.which("chromium"):
    browser = Browser(executable, Path("page.html"))
    try:
        click_around(browser)
    finally:
        browser.process.stdin.close()
        browser.process.wait()
print("done")
