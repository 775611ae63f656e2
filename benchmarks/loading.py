"""CPU time to read a made-up folder, imports included: python benchmarks/loading.py"""

import subprocess
import sys
import tempfile
from pathlib import Path

sys.path.insert(0, str(Path(__file__).parents[1] / "tests"))

from synthetic import write_sweep

STEPS = """
import sys, time
def step(name, work):
    began = time.process_time()
    done = work()
    print(f"  {name:<22}{time.process_time() - began:6.2f} s")
    return done
import toprung.analysis
result = step("load", lambda: toprung.analysis.load(sys.argv[1]))
step("trials and epochs", lambda: (result.trials, result.epochs))
step("verdict", lambda: result.verdict)
step("imports for findings", toprung.analysis.findings.preload)
step("findings", lambda: result.findings)
step("write the tables", lambda: toprung.analysis.tables.write_tables(result))
"""

for trials in (56, 5000):
    with tempfile.TemporaryDirectory() as folder:
        print(f"{trials} trials", flush=True)
        subprocess.run([sys.executable, "-c", STEPS, write_sweep(folder, trials=trials)], check=True)
