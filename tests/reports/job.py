"""A job with a hostile program name, a recompile, a pause on the host and a run on every core."""

import time

NAME = b"</script><img src=x onerror=\"document.title='owned'\">|`&amp;\\\n\x1b[2J\xff"
NAME_IN_JSON = NAME.replace(b"\xff", b"?").decode()
NAME_AS_SHOWN = NAME_IN_JSON.replace("\n", "?").replace("\x1b", "?")
STEPS = 40
PAUSE_SECONDS = 0.5


def compile_named(device):
    """JAX would tidy the name of a function, so this one is written in StableHLO."""
    from jax.extend import backend
    from jaxlib import xla_client

    escaped = "".join(f"\\{byte:02X}" for byte in NAME)
    matrix = "tensor<128x128xf32>"
    source = f"""module @"{escaped}" {{
      func.func @main(%x: {matrix}) -> {matrix} {{
        %y = stablehlo.dot %x, %x : ({matrix}, {matrix}) -> {matrix}
        return %y : {matrix}
      }}
    }}"""
    devices = xla_client.DeviceList((device,))
    return backend.get_backend().compile_and_load(source, devices, xla_client.CompileOptions())


def main():
    import jax
    import numpy as np

    @jax.jit
    def double(x):
        return 2 * x

    program = compile_named(jax.devices()[0])
    x = jax.device_put(np.eye(128, dtype=np.float32), jax.devices()[0])
    for step in range(STEPS):
        if step == STEPS // 2:
            x.block_until_ready()
            time.sleep(PAUSE_SECONDS)
        (x,) = program.execute([x])
    np.asarray(x)
    for batch in 32, 17:
        double(np.ones((batch, 8), np.float32)).block_until_ready()
    np.asarray(jax.pmap(jax.numpy.sin)(np.ones((4, 8), np.float32)))


if __name__ == "__main__":
    main()
