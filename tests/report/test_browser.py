"""Lay the page out in headless Chromium, and measure it."""

import html
import json
import os
import re
import shutil
import subprocess

import pytest

CHROMIUM = next(filter(None, map(shutil.which, ("chromium", "chromium-browser", "google-chrome"))), None)
pytestmark = pytest.mark.skipif(not CHROMIUM, reason="Chromium is not on PATH")

# The page forbids scripts, so one outside it does the measuring, through frames of the widths to try.
MEASURE = """<body><script>
const measure = frame => {
  const page = frame.contentDocument, all = selector => [...page.querySelectorAll(selector)];
  const hidden = () => all("tbody .more, div.more").filter(row => !row.offsetParent).length;
  const folded = hidden();
  all("label").forEach(label => label.click());
  const box = element => element.getBoundingClientRect();
  const outside = (inner, outer) => inner.left < outer.left - 2 || inner.right > outer.right + 2
    || inner.top < outer.top - 2 || inner.bottom > outer.bottom + 2;
  const labels = all("figure svg text"), scale = matrix => Math.hypot(matrix.a, matrix.b);
  const size = text => parseFloat(getComputedStyle(text).fontSize) * scale(text.getScreenCTM());
  return {
    width: frame.width,
    overflow: page.documentElement.scrollWidth - page.documentElement.clientWidth,
    folded: [folded, hidden()],
    charts: all("figure svg").filter(svg => box(svg).width > 250 && box(svg).height > 50).length,
    verdict_ends: box(all(".rule[data-state]")[0]).bottom,
    cut_labels: labels.filter(text => outside(box(text), box(text.ownerSVGElement))).map(t => t.textContent),
    cut_tables: all("td").filter(cell => outside(box(cell), box(cell.closest("section")))).length,
    least_text: Math.min(...labels.map(size)),
  };
};
onload = () =>
  document.body.textContent = JSON.stringify([...document.querySelectorAll("iframe")].map(measure));
</script>"""


def chromium(folder, source, *flags):
    (folder / "page.html").write_text(source, encoding="utf-8")
    quiet = "gpu", "quic", "background-networking", "component-update", "sync"
    command = [CHROMIUM, "--headless", "--no-first-run", *(f"--disable-{what}" for what in quiet), *flags]
    command += ["--no-sandbox"] * (hasattr(os, "geteuid") and os.geteuid() == 0)
    command += [f"--user-data-dir={folder / 'profile'}", (folder / "page.html").as_uri()]
    return subprocess.run(command, capture_output=True, encoding="utf-8", check=True, timeout=180).stdout


@pytest.mark.parametrize("which", ["full_page", "odd_page", "log_page"])
def test_nothing_is_cut_off_or_too_small_on_a_phone_a_tablet_or_a_desktop(which, request, tmp_path):
    page = request.getfixturevalue(which)
    frames = "".join(
        f'<iframe width={width} srcdoc="{html.escape(page.source)}"></iframe>' for width in (390, 768, 1280)
    )
    dumped = chromium(tmp_path, f'<meta charset="utf-8">{MEASURE}{frames}', "--dump-dom")
    measured = json.loads(html.unescape(re.search(r"<body>(.*)</body>", dumped, re.DOTALL)[1]))
    assert len(measured) == 3
    for seen in measured:
        assert (seen["overflow"], seen["cut_labels"], seen["cut_tables"]) == (0, [], 0), seen
        assert seen["charts"] == page.source.count("<figure") > 3
        assert seen["folded"] == [len(re.findall(r'(?<!<thead><tr )class="[^"]*more"', page.source)), 0]
        assert seen["verdict_ends"] < 660
        assert seen["least_text"] >= 9.5


def test_printing_opens_folded_tables(full_page, tmp_path):
    if not shutil.which("pdftotext"):
        pytest.skip("pdftotext is not on PATH")
    chromium(tmp_path, full_page.source, f"--print-to-pdf={tmp_path / 'page.pdf'}", "--no-pdf-header-footer")
    text = subprocess.run(
        ["pdftotext", tmp_path / "page.pdf", "-"], capture_output=True, encoding="utf-8"
    ).stdout
    assert all(country in text for country in full_page.table("every-country")) and "Step 3" in text
    assert text.count("\f") <= 10
