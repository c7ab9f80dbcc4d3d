"""Reports and plots in a real browser: they load alone, respond, and keep their text apart and inert."""

import csv
import os
import random
import shlex
import shutil
import subprocess
import tempfile
import unittest
import xml.etree.ElementTree as ElementTree
from pathlib import Path

from browser import Browser

CHROMIUM = shutil.which("chromium") or shutil.which("chromium-browser")
MARKUP = "</title></svg><img src=x onerror=alert(1)><script>alert(2)</script>\"'&amp;]]><!--"

# Texts of one picture whose ink overlaps, or leaves the picture. A line's box is taller than its ink.
CLASHES = """(() => {
  const found = [];
  for (const svg of document.querySelectorAll("svg[role=img]")) {
    const frame = svg.getBoundingClientRect();
    const texts = [...svg.querySelectorAll("text")].map((t) => [t.firstChild?.data, t.getBoundingClientRect()]);
    texts.forEach(([text, a], i) => {
      if (a.left < frame.left - 1 || a.right > frame.right + 1 || a.top < frame.top || a.bottom > frame.bottom)
        found.push([text]);
      for (const [other, b] of texts.slice(0, i)) {
        const across = Math.min(a.right, b.right) - Math.max(a.left, b.left);
        const down = Math.min(a.bottom, b.bottom) - Math.max(a.top, b.top);
        if (across > 1.5 && down > 1.5) found.push([svg.ariaLabel, text, other]);
      }
    });
  }
  return found.slice(0, 5);
})()"""

MIDDLE = """(() => {{
  const node = document.querySelector({!r});
  node.scrollIntoView({{block: "center"}});
  const box = node.getBoundingClientRect();
  return [box.x + box.width / 2, box.y + box.height / 2];
}})()"""


@unittest.skipUnless(CHROMIUM or os.environ.get("BOTRYS_REQUIRE_BROWSER"), "Chromium is not installed")
class Pages(unittest.TestCase):
    @classmethod
    def setUpClass(cls):
        cls.browser = Browser(CHROMIUM)
        cls.addClassCleanup(cls.browser.close)

    def setUp(self):
        scratch = tempfile.TemporaryDirectory()
        self.addCleanup(scratch.cleanup)
        self.folder = Path(scratch.name)
        shutil.copytree(Path(__file__).parents[2] / "examples", self.folder, dirs_exist_ok=True)

    def table(self, rows, cols, name, cell=lambda value, column: value):
        draw = random.Random(rows)
        with open(self.folder / "t.csv", "w", newline="", encoding="utf-8") as file:
            writer = csv.writer(file)
            writer.writerow(["id", *(f"{name} {c}" for c in range(cols)), "group"])
            for r in range(rows):
                writer.writerow(
                    [f"{name} {r}", *(cell(draw.gauss(r % 3 * 2, 1), c) for c in range(cols)), f"{name} {r % 3}"]
                )

    def run_botrys(self, arguments):
        done = subprocess.run(
            [os.environ["BOTRYS"], *shlex.split(arguments)], cwd=self.folder, capture_output=True, text=True
        )
        self.assertEqual(done.returncode, 0, done.stderr)

    def look(self, name):
        self.browser.open(self.folder / name)
        self.assertEqual(self.browser.evaluate(CLASHES), [])
        self.assertNotRegex((self.folder / name).read_text(), r"[^A-Za-z](nan|inf)[^a-z]")
        self.assertEqual(len(self.browser.seen("Network.requestWillBeSent")), 1)
        for trouble in ("Runtime.exceptionThrown", "Log.entryAdded", "Page.javascriptDialogOpening"):
            self.assertEqual(self.browser.seen(trouble), [])

    def report(self, arguments):
        with self.subTest(arguments):
            self.run_botrys(arguments + " --report r.html")
            self.look("r.html")

    def test_pointing_names_a_row_and_dragging_turns_the_view(self):
        self.report("kmeans states.csv --standardize std -k 1..6")
        self.browser.mouse(
            "mouseMoved", *self.browser.evaluate(MIDDLE.format("[data-plot=scatter] [data-hint^=Alaska]"))
        )
        self.assertEqual(self.browser.evaluate("!hint.hidden && hint.textContent"), "Alaska (cluster 1)")

        alaska = MIDDLE.format(".cube [data-hint^=Alaska]")
        x, y = self.browser.evaluate(alaska)
        self.browser.mouse("mousePressed", x, y, "left")
        self.browser.mouse("mouseMoved", x + 1, y, "left")
        self.assertAlmostEqual(self.browser.evaluate(alaska)[0], x, delta=3)
        self.browser.mouse("mouseMoved", x + 150, y, "left")
        self.browser.mouse("mouseReleased", x + 150, y, "left")
        self.assertGreater(abs(self.browser.evaluate(alaska)[0] - x), 5)

    def test_users_text_stays_text(self):
        self.table(9, 3, MARKUP + "\x01\uffff")
        self.report("silhouette t.csv --labels group")
        self.assertEqual(self.browser.evaluate("[document.images.length, document.scripts.length]"), [0, 1])
        self.assertIn(MARKUP, self.browser.evaluate("document.body.innerText"))
        kinds = ("dendrogram", "scatter", "3d", "matrix", "profiles", "heatmap", "silhouette")
        self.run_botrys("hclust t.csv --metric gower -k 3 " + " ".join(f"--plot {kind}={kind}.svg" for kind in kinds))
        for kind in kinds:
            tags = {node.tag.split("}")[1] for node in ElementTree.parse(self.folder / f"{kind}.svg").iter()}
            self.assertLessEqual(tags, {"svg", "g", "rect", "line", "path", "text", "title"})

    def test_text_never_overlaps_with_few_rows_or_long_names(self):
        for name in ("W" * 90, "長い名前の列と行" * 6):
            self.table(5, 3, name)
            self.report("hclust t.csv --metric gower -k 3")
            self.report("silhouette t.csv --labels group")
        self.table(40, 30, "a rather long name for a measurement")
        self.report("kmeans t.csv -k 2..14")
        self.report("pam t.csv -k 14 --metric gower")
        self.report("pam cities.csv --distances -k 2..4")

    def test_text_never_overlaps_with_many_rows_or_clusters(self):
        self.table(5000, 4, "column")
        self.report("hclust t.csv --linkage ward -k 100")
        self.report("gmm t.csv -k 1..3")
        self.table(300, 3, "column")
        self.report("overlap t.csv -k 100 --outliers 0.05")
        self.report("hclust t.csv --linkage two-stage --neighbors 3")

    def test_odd_values_give_sound_pictures(self):
        self.table(30, 4, "x", lambda value, column: (1e9 + value / 1000, value * 1e-20, value * 1e30, 0.1)[column])
        self.report("kmeans t.csv -k 2 --standardize std --axes 'x 0,x 1,x 3'")
        self.report("hclust t.csv --linkage centroid -k 1")
        self.report("gmm t.csv --columns 'x 0'")
        self.table(30, 3, "x", lambda value, column: "" if column > 0 and value > 4 else value)
        self.report("pam t.csv -k 2 --missing pairwise")

    def test_the_other_commands_draw(self):
        self.run_botrys("project iris.csv --method canonical --labels species --plot scatter=a.svg --plot scree=b.svg")
        self.run_botrys("stability iris.csv -k 30 --runs 2 --plot stability=c.svg")
        self.run_botrys("study --max-rows 300 --plot runtime=d.svg")
        for name in "abcd":
            self.look(f"{name}.svg")
