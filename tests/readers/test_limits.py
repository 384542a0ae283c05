"""Stated limits, and estimated memory against what is free."""

import subprocess
import sys
import zipfile

import pytest

from seqstudio.core.errors import UserError
from seqstudio.core.memory import free_memory
from seqstudio.readers.files import require_memory, require_unpacked_size

CAPPED = """
import resource, sys
from pathlib import Path
import psutil
from seqstudio.core.errors import UserError
from seqstudio.core.jobs import Monitor
{imports}
path, cap = Path(sys.argv[1]), psutil.Process().memory_info().vms + {spare_mb} * 1_000_000
resource.setrlimit(resource.RLIMIT_AS, (cap, cap))
try:
    print({call})
except UserError as error:
    print(error)
"""


def capped(imports, call, path="", spare_mb=100):
    """What a call gives, or its refusal, in a process with little address space to spare."""
    if sys.platform != "linux":
        pytest.skip("Only Linux enforces a cap on address space.")
    script = CAPPED.format(imports=imports, call=call, spare_mb=spare_mb)
    done = subprocess.run([sys.executable, "-c", script, path], capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    return done.stdout.strip()


def test_more_memory_than_is_free_is_refused():
    require_memory("a.csv", 20_000_000)
    with pytest.raises(UserError, match=r"a\.csv needs about .* of memory and .* is free"):
        require_memory("a.csv", 10**15)


def test_a_cap_on_address_space_counts():
    imports = "from seqstudio.readers.files import require_memory"
    assert "needs about 200 MB" in capped(imports, "require_memory('a', 200_000_000)")


@pytest.mark.parametrize(
    ("membership", "folder", "names"),
    [
        ("0::/box/app", "box", ("max", "current", "inactive_file")),
        ("4:memory:/hidden", "memory", ("limit_in_bytes", "usage_in_bytes", "total_inactive_file")),
    ],
)
def test_a_containers_cap_counts_and_its_cached_files_are_free(
    write, tmp_path, membership, folder, names
):
    write("proc/self/cgroup", f"1:cpu:/\n{membership}\n")
    write("sys/fs/cgroup/box/app/memory.max", "max\n")
    write(f"sys/fs/cgroup/{folder}/memory.{names[0]}", "9000\n")
    write(f"sys/fs/cgroup/{folder}/memory.{names[1]}", "8000\n")
    write(f"sys/fs/cgroup/{folder}/memory.stat", f"anon 7500\n{names[2]} 500\n")
    assert free_memory(tmp_path) == 1500


def test_a_container_is_measured_unpacked(write, tmp_path):
    with zipfile.ZipFile(tmp_path / "a.xlsx", "w", zipfile.ZIP_DEFLATED) as container:
        container.writestr("one", bytes(2_000_000))
        container.writestr("two", bytes(1_000_000))
    assert require_unpacked_size(tmp_path / "a.xlsx", 3) == 3_000_000
    with pytest.raises(UserError, match="unpacks to 3 MB and the limit is 2 MB"):
        require_unpacked_size(tmp_path / "a.xlsx", 2)
    assert require_unpacked_size(write("old.xls", "no zip"), 2) == 6
