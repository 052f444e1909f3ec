"""Usage: meshell run random_programs.py FIRST STOP [legalized] [classic]

Checks the programs of those seeds against their unsharded twins, and prints each that fails."""

import sys

import tvm
from judge import check_classic, check_compiled, unsharded
from programs import Program
from tvm import relax

seeds, failures = range(int(sys.argv[1]), int(sys.argv[2])), 0
for seed in seeds:
    program = Program(seed)
    arguments, stage = program.arguments(), "unsharded"
    try:
        expected = unsharded(tvm.script.from_source(program.source(sharded=False)), arguments)
        stage = "sharded"
        module = tvm.script.from_source(program.source())
        if "legalized" in sys.argv:
            module = relax.transform.LegalizeOps()(module)
        if "classic" in sys.argv:
            meshes = [ids for _, ids in program.meshes]
            used = [ids for at, ids in enumerate(meshes) if f"mesh[{at}]" in program.source()]
            check_classic(module, max(map(max, used)) + 1, arguments, expected)
        else:
            check_compiled(module, program.workers, arguments, expected)
    except Exception as error:
        failures += 1
        print(f"seed {seed}, {stage}: {type(error).__name__}: {error}")
        print(f"{program.workers} workers, {program.sizes}\n{program.source()}\n")
print(f"{len(seeds) - failures} agree")
