import json
import sys
from pathlib import Path

from magika import Magika

root = Path(__file__).parents[3]
files = ["LICENSE", "CMakeLists.txt", "CMakePresets.json", "pyproject.toml", "include/om2/om2.h"]
results = Magika().identify_paths([*(root / file for file in files), __file__, sys.executable])
labels = [str(result.output.label) for result in results]
print(json.dumps({"exact": labels, "close": [result.score for result in results]}))
