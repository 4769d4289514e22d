"""The GPUs that estimates can assume."""

from __future__ import annotations

import re
from dataclasses import dataclass

GPUS_PER_NODE = 8
# Words that tell cards of one chip apart, beside their memory.
_FORMS = {"PCIE", "NVL"}
_VARIANTS = {"3E", "144G", "WORKSTATION", "MAX", "Q"}


@dataclass(frozen=True)
class Gpu:
    name: str
    # What CUDA offers a process, which is less than the name says.
    memory_bytes: int
    # Data-sheet peaks: dense tensor-core arithmetic, memory, and the link to other GPUs in one direction.
    flops_16bit: float
    flops_fp8: float
    memory_bytes_per_second: float
    link_bytes_per_second: float
    copy_bytes_per_second: float
    stated: bool = False
    compute_capability: float = 9.0

    @property
    def is_hopper(self) -> bool:
        return self.compute_capability == 9.0

    @property
    def has_nvlink(self) -> bool:
        return self.link_bytes_per_second > 128e9

    def matches(self, product: str) -> bool:
        """Whether nvidia-smi's or a node label's product name is this GPU. User-supplied figures match any."""
        if self.stated:
            return True
        ours, theirs = (re.findall(r"[A-Z0-9]+", name.upper()) for name in (self.name, product))
        chip = set(ours[:3] if ours[0] == "RTX" else ours[:1])
        # A name that gives no form is an SXM card's, as "NVIDIA H100 80GB HBM3" is.
        telling = _VARIANTS | (_FORMS if (_FORMS | {"SXM"}) & set(ours) else set())
        # A GH200's name gives its CPU's memory.
        sizes = {word for word in theirs if word.endswith("GB") and word not in ("120GB", "480GB")}
        return chip <= set(theirs) and telling & set(ours) == telling & set(theirs) and sizes <= set(ours)


# kvtier_gpu: name; GiB; dense TFLOPS at 16 and 8 bits; TB/s of memory; GB/s to another GPU, and from the CPU's memory;
# compute capability. An A100 has no FP8 arithmetic. PCIe cards may have a bridge, but are not assumed to.
_TABLE = {
    "h100": ("H100 SXM 80GB", 79.18, 989, 1979, 3.35, 450, 50, 9.0),
    "h200": ("H200 SXM 141GB", 139.8, 989, 1979, 4.8, 450, 50, 9.0),
    "a100": ("A100 SXM 80GB", 79.2, 312, 312, 2.039, 300, 25, 8.0),
    "a100-40gb": ("A100 SXM 40GB", 39.4, 312, 312, 1.555, 300, 25, 8.0),
    "h100-pcie": ("H100 PCIe 80GB", 79.1, 756, 1513, 2.0, 64, 50, 9.0),
    "h100-nvl": ("H100 NVL 94GB", 93.1, 835, 1671, 3.9, 64, 50, 9.0),
    "h200-nvl": ("H200 NVL 141GB", 139.8, 835, 1671, 4.8, 64, 50, 9.0),
    "a100-pcie": ("A100 PCIe 80GB", 79.2, 312, 312, 1.935, 32, 25, 8.0),
    "a100-pcie-40gb": ("A100 PCIe 40GB", 39.4, 312, 312, 1.555, 32, 25, 8.0),
    "l40s": ("L40S 48GB", 44.4, 362, 733, 0.864, 32, 25, 8.9),
    "l4": ("L4 24GB", 22.0, 121, 242, 0.3, 32, 25, 8.9),
    "h20": ("H20 96GB", 95.0, 148, 296, 4.0, 450, 50, 9.0),
    "h20-3e": ("H20-3e 141GB", 139.8, 148, 296, 4.8, 450, 50, 9.0),
    "gh200": ("GH200 96GB", 94.5, 989, 1979, 4.0, 450, 50, 9.0),
    "gh200-144g": ("GH200 144G", 142.0, 989, 1979, 4.9, 450, 50, 9.0),
    "b200": ("B200 180GB", 178.35, 2250, 4500, 7.7, 900, 50, 10.0),
    "b300": ("B300 288GB", 267.6, 2250, 4500, 7.75, 900, 50, 10.3),
    "rtx-pro-6000": ("RTX PRO 6000 Server 96GB", 94.9, 468, 936, 1.597, 64, 50, 12.0),
    "rtx-pro-6000-workstation": ("RTX PRO 6000 Workstation 96GB", 94.9, 504, 1008, 1.792, 64, 50, 12.0),
    "rtx-pro-6000-max-q": ("RTX PRO 6000 Max-Q Workstation 96GB", 94.9, 439, 878, 1.792, 64, 50, 12.0),
}
GPUS = {
    key: Gpu(name, int(gib * 2**30), flops * 1e12, fp8 * 1e12, memory * 1e12, link * 1e9, copy * 1e9, False, capability)
    for key, (name, gib, flops, fp8, memory, link, copy, capability) in _TABLE.items()
}
H100 = GPUS["h100"]
# Rated power, by the data sheets. A GH200's is the GPU's own.
WATTS = {
    **dict.fromkeys(("h100", "h200", "gh200", "gh200-144g"), 700),
    **dict.fromkeys(("a100", "a100-40gb", "h100-nvl"), 400),
    **dict.fromkeys(("h200-nvl", "rtx-pro-6000", "rtx-pro-6000-workstation"), 600),
    **dict.fromkeys(("h20", "h20-3e"), 500),
    **dict.fromkeys(("h100-pcie", "l40s"), 350),
    **dict.fromkeys(("a100-pcie", "rtx-pro-6000-max-q"), 300),
    "a100-pcie-40gb": 250,
    "l4": 72,
    "b200": 1000,
    "b300": 1100,
}
