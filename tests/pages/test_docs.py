"""The commands in the docs run, and the pages that are generated are current."""

import os
import re
import shutil
import subprocess
import tempfile
import unittest
from pathlib import Path

ROOT = Path(__file__).parents[2]
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]


def shell(script, folder=ROOT, program="bash"):
    path = f"{Path(os.environ['BOTRYS']).parent}:{os.environ['PATH']}"
    return subprocess.run(
        [program, "-c", script], cwd=folder, env=os.environ | {"PATH": path}, capture_output=True, text=True
    )


class Docs(unittest.TestCase):
    def test_every_example_runs(self):
        """The reference holds the examples of --help. A line with INPUT or TREE in it is a synopsis."""
        ran = 0
        for page in PAGES:
            with tempfile.TemporaryDirectory() as folder:
                shutil.copytree(ROOT / "examples", folder, dirs_exist_ok=True)
                for command in re.findall(r"^    (botrys (?!.*(?:INPUT|TREE)).*)", page.read_text(), re.MULTILINE):
                    done = shell(command, folder)
                    self.assertEqual(done.returncode, 0, f"{page.name}: {command}\n{done.stderr}")
                    ran += 1
        self.assertGreater(ran, 50)

    def test_links_lead_somewhere(self):
        for page in PAGES:
            for link in re.findall(r"\]\(([^)#:]+)[)#]", page.read_text()):
                self.assertTrue((page.parent / link).exists(), f"{page.name}: {link}")

    def test_the_reference_is_current(self):
        self.assertEqual((ROOT / "docs/reference.md").read_text(), shell("botrys manual --format markdown").stdout)

    @unittest.skipUnless(shutil.which("groff"), "groff is not installed")
    def test_the_man_page_renders(self):
        done = shell("botrys manual | groff -man -ww -Tascii -P-cbou -rLL=200n")
        self.assertEqual(done.stderr, "")
        self.assertRegex(done.stdout, r"--linkage NAME\s+single, complete")

    def test_bash_completes_commands_options_and_values(self):
        for words, expected in (
            ("pr", "predict project"),
            ("hclust --lin", "--linkage"),
            ("hclust --linkage w", "weighted ward"),
            ("gmm --plot b", "bic="),
            ("generate b", "blobs"),
            ("kmeans ir", ""),
        ):
            script = f"source <(botrys completion bash); COMP_WORDS=(botrys {words}); COMP_CWORD={len(words.split())}"
            self.assertEqual(shell(script + '; _botrys; echo "${COMPREPLY[*]}"').stdout.strip(), expected)
