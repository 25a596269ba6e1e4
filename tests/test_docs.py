import re
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "CONTRIBUTING.md", *sorted((ROOT / "docs").glob("*.md"))]
EXAMPLES = [
    pytest.param(code, id=page.name)
    for page in PAGES
    for code in re.findall(r"```python\n(.*?)```", page.read_text(encoding="utf-8"), re.DOTALL)
]


@pytest.mark.parametrize("code", EXAMPLES)
def test_the_examples_run_and_their_assertions_hold(code):
    assert "assert" in code
    if "detect_changes_in_files" in code:
        pytest.importorskip("rasterio")
    for module in re.findall(r"^(?:import|from) (?!gpuoutlier)(\w+)", code, re.MULTILINE):
        pytest.importorskip(module)
    exec(code, {"__name__": __name__})
