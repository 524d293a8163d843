"""The flame graph in Debian's chromium."""

import base64
import json
import os
import subprocess

import pytest

pytestmark = [pytest.mark.host, pytest.mark.thorough]

HOSTILE = ["</script><script>owned()</script>", "<!--<script>", "__proto__", "${owned}",
           "<img><b>", "a;b 'c' &amp; (d*", "[main]", "x\u2028\u202ey"]


class Page:
    """One tab, driven by the DevTools protocol over a pair of pipes."""

    def __init__(self, folder):
        self.process = subprocess.Popen(
            ["sh", "-c", 'exec "$@" 3<&0 4>&1 <&- >&2', "sh", "chromium", "--headless",
             "--no-sandbox", "--disable-gpu", "--disable-background-networking",
             "--host-resolver-rules=MAP * ~NOTFOUND", "--no-proxy-server",
             "--remote-debugging-pipe", f"--user-data-dir={folder}"],
            stdin=subprocess.PIPE, stdout=subprocess.PIPE, stderr=subprocess.DEVNULL, bufsize=0)
        self.unread, self.events, self.session = b"", [], {}
        target = self.call("Target.createTarget", url="about:blank")
        self.session = self.call("Target.attachToTarget", flatten=True, **target)
        for domain in "Page", "Runtime", "Network", "Log":
            self.call(f"{domain}.enable")
        self.call("Emulation.setDeviceMetricsOverride", width=1280, height=800,
                  deviceScaleFactor=1, mobile=False)

    def receive(self):
        while b"\0" not in self.unread:
            more = self.process.stdout.read(1 << 20)
            assert more, "Chromium has ended"
            self.unread += more
        text, _, self.unread = self.unread.partition(b"\0")
        self.events.append(json.loads(text))
        return self.events[-1]

    def call(self, method, **params):
        request = {"id": 1, "method": method, "params": params, **self.session}
        self.process.stdin.write(json.dumps(request).encode() + b"\0")
        while "id" not in (reply := self.receive()):
            pass
        return reply["result"]

    def open(self, url, scheme="light"):
        self.call("Emulation.setEmulatedMedia",
                  features=[{"name": "prefers-color-scheme", "value": scheme}])
        for address in "about:blank", url:
            self.events.clear()
            self.call("Page.navigate", url=address)
            while not self.seen("Page.loadEventFired"):
                self.receive()

    def seen(self, method):
        return [event["params"] for event in self.events if event.get("method") == method]

    def value(self, expression):
        reply = self.call("Runtime.evaluate", expression=expression, returnByValue=True)
        assert "exceptionDetails" not in reply
        return reply["result"].get("value")

    def text(self, name):
        return self.value(f"document.getElementById('{name}').textContent")

    def press(self, *keys):
        for key in keys:
            self.call("Input.dispatchKeyEvent", type="keyDown", key=key)

    def search(self, text):
        self.press("/")
        self.call("Input.insertText", text=text)

    def point(self, share, row, click=False):
        box = self.value("document.getElementById('graph').getBoundingClientRect().toJSON()")
        place = {"x": box["x"] + share * box["width"], "y": box["y"] + 21 * row + 10}
        self.call("Input.dispatchMouseEvent", type="mouseMoved", **place)
        for kind in ["mousePressed", "mouseReleased"] * click:
            self.call("Input.dispatchMouseEvent", type=kind, button="left", clickCount=1, **place)

    def pixel(self, share, row):
        return self.value(f"""(graph => [...graph.getContext('2d').getImageData(
            {share} * graph.width, {21 * row + 3}, 1, 1).data])(document.all.graph)""")

    def screenshot(self, path):
        path.write_bytes(base64.b64decode(self.call("Page.captureScreenshot")["data"]))


@pytest.fixture(scope="module")
def tab(shared_folder):
    tab = Page(shared_folder / f"chromium-{os.getpid()}")
    yield tab
    tab.session = {}
    tab.call("Browser.close")
    tab.process.wait()


@pytest.fixture
def page(tab):
    """No page may fail, or ask for anything but itself."""
    yield tab
    assert not tab.seen("Runtime.exceptionThrown")
    assert not [one for one in tab.seen("Log.entryAdded") if one["entry"]["level"] == "error"]
    assert len(tab.seen("Network.requestWillBeSent")) == 1


@pytest.fixture(scope="module")
def calls(program):
    return program(r"""
        #include <stdlib.h>
        void leaf(void) {}
        void often(void) { leaf(); }
        void seldom(void) { leaf(); }
        int main(int count, char **words) {
            for (int i = 0; i < 10; i++) i < atoi(words[1]) ? often() : seldom();
        }""", name="calls")


@pytest.fixture
def graph(sonde, calls, scratch):
    sonde.run("trace", "-U", f"{calls}:leaf", "-o", "x.html", "--", calls, "7", check=True)
    return (scratch / "x.html").as_uri()


OFTEN = 6  # below all, the thread, _start, two functions of libc and main


def test_mouse_shows_and_zooms_and_the_address_keeps_the_view(page, graph):
    page.open(graph)
    page.point(0.69, OFTEN)
    assert page.text("tip").startswith("oftencalls7, 70.0%")
    page.point(0.71, OFTEN, click=True)
    page.open(page.value("location.href"))
    page.point(0.01, OFTEN)
    assert page.text("tip").startswith("seldomcalls3, 30.0%")
    page.press("Escape")
    page.point(0.02, OFTEN)
    assert page.text("tip").startswith("often")


def test_keys_move_zoom_search_and_invert(page, graph):
    page.open(graph)
    page.press(*["ArrowDown"] * (OFTEN + 1), "ArrowRight", "Enter")
    assert page.text("status").startswith("seldom") and "under seldom" in page.text("caption")
    page.press("Escape")
    plain = page.pixel(0.95, OFTEN)
    page.search("seld|^nothing$")
    assert page.text("matched") == "30.0%" and page.pixel(0.95, OFTEN) != plain
    page.search("main|leaf")
    assert page.text("matched") == "100.0%"
    page.press("Escape", "i", "ArrowDown", "ArrowDown")
    assert page.text("status").startswith("leaf · calls · 10, 100.0%")
    page.press("ArrowDown")
    assert page.text("status").startswith("often")


def test_theme_follows_the_system_and_a_key(page, graph):
    page.open(graph, "dark")
    assert sum(page.pixel(0.5, OFTEN)[:3]) < 330
    page.press("t")
    assert sum(page.pixel(0.5, OFTEN)[:3]) > 500


def test_a_comparison_is_red_where_a_share_grew_and_blue_where_it_shrank(page, sonde, calls,
                                                                         scratch):
    for name, count in ("before", "2"), ("after", "7"):
        sonde.run("record", "-U", f"{calls}:leaf", "-o", name, "--", calls, count, check=True)
    sonde.run("report", "after", "--baseline", "before", "-o", "x.html", check=True)
    page.open((scratch / "x.html").as_uri())
    grew, shrank = page.pixel(0.6, OFTEN), page.pixel(0.95, OFTEN)
    assert grew[0] > grew[2] + 50 and shrank[2] > shrank[0] + 50
    page.press("b")
    page.point(0.5, OFTEN)
    assert page.text("tip").startswith("seldomcalls−50.0 pointsbefore 8")


def test_hostile_names_stay_text(page, sonde, program, scratch):
    numbers = range(len(HOSTILE))
    app = program("#include <sys/prctl.h>\nvoid leaf(void) {}\n"
                  + "".join(f"void f{n}(void) {{ leaf(); }}" for n in numbers)
                  + 'int main(void) { prctl(PR_SET_NAME, "</title><b>\\xff\\n");'
                  + "".join(f"f{n}();" for n in numbers) + "}")
    subprocess.run(["objcopy", "--strip-debug",
                    *(f"--redefine-sym=f{n}={HOSTILE[n]}" for n in numbers), app],
                   check=True)
    sonde.run("trace", "-U", f"{app}:leaf", "-o", "x.html", "--", app, check=True)
    page.open((scratch / "x.html").as_uri())
    shown = set()
    for n in numbers:
        page.point((n + 0.5) / len(HOSTILE), OFTEN)
        shown.add(page.value("document.getElementById('tip').firstChild.textContent"))
    assert len(shown) == len(HOSTILE) and not any("\u202e" in name for name in shown)
    assert shown > set(HOSTILE[:-1])
    for text in "(d*", "[main]":
        page.search(text)
        assert page.text("matched") == "12.5%"
        page.press("Escape")
    assert page.value("document.title").startswith("</title><b>\\")
    assert page.value("document.querySelectorAll('script, img, b').length") == 2


def test_a_deep_stack_is_drawn_sharp_wherever_the_page_is_scrolled(page, sonde, workload, scratch):
    sonde.run("trace", "-U", "--max-stack", "120", f"{workload}:heavy", "-o", "x.html", "--",
              workload, "deep", check=True)
    page.open((scratch / "x.html").as_uri())
    assert page.value("document.all.graph.height") == 800
    page.search("heavy")
    page.press("Enter")
    page.value("dispatchEvent(new Event('scroll'))")
    row = 122 - page.value("scrolled()") / 21
    page.point(0.5, row)
    assert page.text("tip").startswith("heavy")
    red, green, blue, _ = page.pixel(0.5, row)
    assert min(red, blue) > green + 50


def test_an_empty_profile_says_so(page, sonde, workload, scratch):
    app = sonde.machine.spawn([workload, "idle"])
    app.wait_for_output("ready")
    sonde.run("profile", "--hz", "1", "--for", "0.1s", "-p", app.pid, "-o", "x.html", check=True)
    page.open((scratch / "x.html").as_uri())
    page.press("ArrowDown", "ArrowDown", "ArrowLeft", "Enter", "n", "i")
    assert page.text("subject") == "Nothing was sampled"
