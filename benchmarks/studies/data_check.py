"""Time `esib-fast data check` on a large generated file, and report its peak memory.

python benchmarks/run.py studies.data_check                   230,000 generated records shaped like Math23K's
python benchmarks/run.py studies.data_check --repeat FILE     the records of FILE, repeated to that number
"""

import argparse
import json
import random
import resource
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from itertools import cycle, islice
from pathlib import Path

from esib_fast.data import canonical_record, iter_problems


def generated() -> Iterator[dict[str, object]]:
    generator = random.Random(0)
    while True:
        total, share, daily, days = (generator.randint(2, top) for top in (99_999, 99, 999, 30))
        yield {
            "text": f"果园里一共有{total}千克苹果，第一天运走了{share}%，"
            f"以后两辆车每天又运来{daily}千克，{days}天后还有多少千克？",
            "equation": f"x={total}*(1-{share}%)+{daily}*{days}",
            "answer": (total * (100 - share) + 100 * daily * days) / 100,
        }


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--records", type=int, default=230_000)
    parser.add_argument("--repeat", metavar="FILE")
    arguments = parser.parse_args()
    records = cycle(map(canonical_record, iter_problems(arguments.repeat))) if arguments.repeat else generated()
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder) / "problems.json"
        with open(path, "w", encoding="utf-8") as file:
            for record in islice(records, arguments.records):
                print(json.dumps(record, ensure_ascii=False, indent=4), file=file)
        start = time.perf_counter()
        command = [sys.executable, "-m", "esib_fast", "data", "check", str(path), "--json"]
        report = json.loads(subprocess.run(command, stdout=subprocess.PIPE, check=True).stdout)
        wall = time.perf_counter() - start
    usage = resource.getrusage(resource.RUSAGE_CHILDREN)
    result = {
        "records": report["records"],
        "gold_agree": report["gold_agree"],
        "wall_s": round(wall, 1),
        "cpu_s": round(usage.ru_utime + usage.ru_stime, 1),
        "peak_mb": round(usage.ru_maxrss / (2**20 if sys.platform == "darwin" else 2**10)),
    }
    print(json.dumps(result))
