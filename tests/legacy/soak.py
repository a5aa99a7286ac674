"""Usage: soak.py [SECONDS]

Holds 32 clients on a recording `tpurr serve` while some die mid-stream, and fails unless every
result is right, the server's memory stays flat, and it exits cleanly with a sound trace.
"""

import dataclasses
import os
import random
import signal
import subprocess
import sys
import tempfile
import threading
import time
import types
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import peer
from processes import Server, succeed

CLIENTS = 32
GROWTH_ALLOWED = 1.1


@dataclasses.dataclass
class Tally:
    steps: int = 0
    deaths: int = 0
    resident_mib: list = dataclasses.field(default_factory=list)


def step(stream, square, generator):
    values = np.array([generator.randrange(100) for _ in range(4)], np.float32)
    source, target = (stream.send(peer.alloc_shape([4])) for _ in range(2))
    stream.send(peer.upload(source, values.tobytes()))
    stream.send(peer.execute(square, [source], target))
    assert stream.ask(peer.download(target)).data == (values**2).tobytes()
    stream.send(peer.dealloc(source))
    stream.send(peer.dealloc(target))
    data = generator.randbytes(8) * generator.randrange(1 << 14)
    assert stream.round_trip(data) == data
    for kept in stream.sent, stream.received, stream.answers:
        kept.clear()


def leave_work_unfinished(stream):
    buffer = stream.succeed(peer.alloc(1 << 20))
    for _ in range(4):
        stream.send(peer.download(buffer))
    stream.send(peer.upload(buffer, bytes(1 << 20)), wait_for=[stream.client.next_id()])


def keep_a_client(server, module, seed, stopped, tally):
    """A quarter of the places keep one client throughout. In the rest they come and go."""
    generator = random.Random(seed)
    while not stopped.is_set():
        with peer.Client(server) as client:
            stream = client.stream()
            square = stream.load_module(module)
            while not stopped.wait(generator.uniform(0, 0.5)):
                step(stream, square, generator)
                tally.steps += 1
                if seed % 4 and generator.random() < 0.1:
                    break
            if generator.random() < 0.3:
                client.close()
                stream.finish()
                continue
            leave_work_unfinished(stream)
            if generator.random() < 0.5:
                stream.call.cancel()
            tally.deaths += 1


def be_killed(address):
    """In a process of its own, so that its connection ends with no word from gRPC."""
    leave_work_unfinished(peer.Client(types.SimpleNamespace(address=address)).stream())
    os.kill(os.getpid(), signal.SIGKILL)


def resident_mib(process):
    pages = int(Path(f"/proc/{process.pid}/statm").read_text().split()[1])
    return pages * os.sysconf("SC_PAGE_SIZE") >> 20


def hold(seconds):
    import programs  # It imports jaxlib, which the killed processes can do without.

    tally, stopped, module = Tally(), threading.Event(), programs.square()
    with tempfile.TemporaryDirectory() as folder:
        trace = Path(folder) / "soak.trace"
        with Server("sim://", "--record", trace) as server, ThreadPoolExecutor(CLIENTS) as pool:
            arguments = [(server, module, seed, stopped, tally) for seed in range(CLIENTS)]
            places = [pool.submit(keep_a_client, *each) for each in arguments]
            victim = [sys.executable, "-c", f"import soak; soak.be_killed({server.address!r})"]
            end = time.monotonic() + seconds
            try:
                while time.monotonic() < end or tally.steps < CLIENTS:
                    if any(place.done() for place in places):
                        break
                    ending = subprocess.run(victim, cwd=Path(__file__).parent).returncode
                    assert ending == -signal.SIGKILL
                    tally.deaths += 1
                    time.sleep(min(5, seconds / 2))
                    tally.resident_mib.append(resident_mib(server.process))
            finally:
                stopped.set()
            for place in places:
                place.result()
        succeed("check", trace)
    return tally


def main():
    # Otherwise AddressSanitizer would hold on to 256 MiB of freed memory, a little at a time.
    os.environ.setdefault("ASAN_OPTIONS", "quarantine_size_mb=16")
    seconds = float(sys.argv[1]) if len(sys.argv) > 1 else 600
    peer.PATIENCE += seconds  # It is the deadline of a whole stream.
    tally = hold(seconds)
    fifths = [int(part.max()) for part in np.array_split(np.array(tally.resident_mib), 5)]
    print(f"{tally.steps} steps, {tally.deaths} deaths; peak MiB in each fifth: {fifths}")
    assert fifths[-1] <= fifths[1] * GROWTH_ALLOWED, "the server's memory grows"


if __name__ == "__main__":
    main()
