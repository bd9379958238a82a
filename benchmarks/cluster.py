"""Ray's cost on a job of five minutes, at equal cores: python benchmarks/cluster.py DATA

Both sides are whole commands, with an empty cache: Phi-1.5 on the SocialIQA validation rows.
"""

import tempfile

import common
import numpy as np
from scipy.special import softmax


def main():
    rows = common.parser(__doc__).parse_args().data.resolve() / "social_i_qa" / "validation.jsonl"
    score = ["score", rows, "--task", common.task_file("social_i_qa").resolve(), "--model", common.PHI]
    record = {}
    with tempfile.TemporaryDirectory() as folder:
        for name, options in (("one_process", []), ("ray", ["--ray", "local", "--workers", "2"])):
            record[f"{name}_seconds"] = common.command(folder, *score, "--out", f"{name}.npz", *options)
        one, two = (softmax(np.load(f"{folder}/{name}.npz")["logits"], 1) for name in ("one_process", "ray"))
    cost = record["ray_seconds"] / record["one_process_seconds"] - 1
    common.publish("cluster", [{"rows": len(one), **record, "cost": cost, "mean_gap": abs(one - two).mean()}])


if __name__ == "__main__":
    main()
