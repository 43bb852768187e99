import os
import shutil

import pytest

from tests.faults.network import SSHD, Network


@pytest.fixture(scope="module")
def network(tmp_path_factory):
    if os.geteuid() or not (shutil.which("ip") and shutil.which("ssh") and SSHD):
        pytest.skip("Hosts of its own need root, iproute2 and OpenSSH's client and server")
    with Network(tmp_path_factory.mktemp("network")) as made, pytest.MonkeyPatch.context() as patch:
        # Each host would otherwise take all the cores, which they share.
        patch.setenv("OMP_NUM_THREADS", "1")
        yield made
