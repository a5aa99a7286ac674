"""Usage: run_models.py PLATFORM MODEL...

Trains each model with JAX 0.2.27, and prints the losses as JSON. PLATFORM is the backend that JAX
must be using, "tpu" or "cpu": it falls back to the latter with only a warning.
"""

import json
import sys

import convnet
import jax
import mlp
import pmap
import transformer

MODELS = {"mlp": mlp.run, "convnet": convnet.run, "transformer": transformer.run, "pmap": pmap.run}


def main(platform: str, *names: str) -> None:
    # Programs name their source files. Keep this machine's folders out of recordings.
    option = "jax_hlo_source_file_canonicalization_regex"
    jax.config.update(option, ".*/")
    if jax.default_backend() != platform:
        sys.exit(f"JAX is running on {jax.default_backend()}, not on {platform}")
    print(json.dumps({name: MODELS[name]() for name in names}))


if __name__ == "__main__":
    main(*sys.argv[1:])
