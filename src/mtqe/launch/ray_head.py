"""The process that holds an embedded Ray: `python -m mtqe.launch.ray_head FOLDER`.

It writes Ray's address in the folder, and ends Ray at the end of its standard input, which comes
even if the sweep is killed. Ray by itself would then leave processes behind.
"""

import shutil
import sys
from contextlib import suppress
from pathlib import Path

import psutil
import ray

from mtqe.files import atomically
from mtqe.launch.cluster import ADDRESS_FILE
from mtqe.launch.stopping import GRACE_SECONDS

OBJECT_STORE_BYTES = 100 * 2**20  # Trials pass files, and Ray would set aside a third of memory.


def main() -> None:
    folder = Path(sys.argv[1])
    try:
        context = ray.init(
            "local",
            include_dashboard=False,
            log_to_driver=False,
            object_store_memory=OBJECT_STORE_BYTES,
            _temp_dir=str(folder),
        )
        with atomically(folder / ADDRESS_FILE) as scratch:
            scratch.write_text(context.address_info["gcs_address"])
        sys.stdin.read()
    finally:
        descendants = psutil.Process().children(recursive=True)
        ray.shutdown()
        # Trials are among them, and are saving their checkpoints.
        for process in psutil.wait_procs(descendants, GRACE_SECONDS)[1]:
            with suppress(psutil.NoSuchProcess):
                process.kill()
        shutil.rmtree(folder, ignore_errors=True)


if __name__ == "__main__":
    main()
