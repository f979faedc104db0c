"""An H100 to compile for, on a machine that has none. It needs `jax[cuda13]`."""

import jax
import numpy as np
from jax.experimental import topologies

#: NVIDIA's published figures for the H100 SXM and for compute capability 9.0.
CARD = {
    "name": '"NVIDIA H100 80GB HBM3"',
    "core_count": 132,
    "fpus_per_core": 128,
    "clock_rate_ghz": 1.98,
    "device_memory_size": 80 * 10**9,
    "memory_bandwidth": 3350 * 10**9,
    "l2_cache_size": 50 * 2**20,
    "threads_per_warp": 32,
    "threads_per_block_limit": 1024,
    "threads_per_core_limit": 2048,
    "registers_per_block_limit": 2**16,
    "registers_per_core_limit": 2**16,
    "shared_memory_per_block": 48 * 2**10,
    "shared_memory_per_block_optin": 227 * 2**10,
    "shared_memory_per_core": 228 * 2**10,
    "block_dim_limit_x": 2**31 - 1,
    **{f"block_dim_limit_{axis}": 2**16 - 1 for axis in "yz"},
    **{f"thread_dim_limit_{axis}": 1024 for axis in "xy"},
    "thread_dim_limit_z": 64,
    "cuda_compute_capability": "{ major: 9 feature_extension: ACCELERATED_FEATURES }",
    **{f"{part}_version": '"13.0.0"' for part in ("driver", "runtime", "compile_time_toolkit")},
    "dnn_version": '"9.0.0"',
    "cub_version": '"3.0.0"',
}


def device():
    card = " ".join(f"{name}: {value}" for name, value in CARD.items())
    target = (
        f'platform_name: "CUDA" device_description_str: {CARD["name"]} gpu_device_info {{ {card} }}'
    )
    found = topologies.get_topology_desc("h100", "cuda", target_config=target, topology="1x1x1")
    return found.devices[0]


def compile_for(function, *args, **options):
    """`jit(function, **options)` compiled for an H100, at the shapes of these arguments."""
    mesh = jax.sharding.Mesh(np.array([device()]), ("card",))
    place = jax.sharding.NamedSharding(mesh, jax.sharding.PartitionSpec())
    shapes = jax.tree.map(
        lambda leaf: jax.ShapeDtypeStruct(
            np.shape(leaf), jax.numpy.result_type(leaf), sharding=place
        ),
        args,
    )
    return jax.jit(function, **options).lower(*shapes).compile()
