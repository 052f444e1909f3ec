"""`random_calls.py FIRST END STEP [nccl]`: the cases with these seeds, on up to six workers."""

import sys
import warnings

import numpy as np
from cases import CASES, run
from tvm.runtime import disco as di

MESHES = [(1,), (2,), (2,), (3,), (4,), (4,), (2, 2), (2, 2), (1, 2), (2, 1, 2), (5,), (3, 2)]

seeds, on_gpus = range(*map(int, sys.argv[1:4])), "nccl" in sys.argv
warnings.simplefilter("ignore")
np.seterr(all="ignore")
with di.ProcessSession(4) if on_gpus else di.ThreadedSession(6) as sess:
    if on_gpus:
        sess.init_ccl("nccl", 0, 1, 2, 3)
    meshes = [mesh for mesh in MESHES if np.prod(mesh) <= sess.num_workers]
    compared = run(sess, meshes, seeds)
assert compared > 0.85 * len(seeds), f"only {compared} cases of {len(CASES)} kinds are valid"
print("all agree")
