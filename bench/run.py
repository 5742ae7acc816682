"""Times billhook beside its peers, and prints a Markdown table. Arguments name files in suites/; the default is all."""

import importlib
import sys
import tempfile
from pathlib import Path


def main():
    names = sys.argv[1:] or sorted(path.stem for path in Path(__file__).parent.glob("suites/*.py"))
    print("| job | billhook | peak memory | peer | its time | ratio | limit |\n|---|--:|--:|---|--:|--:|---|")
    for name in names:
        with tempfile.TemporaryDirectory() as scratch:
            for row in importlib.import_module(f"suites.{name}").rows(Path(scratch)):
                print(row, flush=True)


if __name__ == "__main__":
    main()
