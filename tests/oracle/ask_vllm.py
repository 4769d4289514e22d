"""Real vLLM, with no GPU: builds the tiers of a `vllm serve` command line, and prints what it made of them.

It runs in vLLM's own environment: ask_vllm.py MODEL ARGUMENTS...
"""

import json
import sys
import tempfile

import vllm.platforms
from vllm.platforms.interface import PlatformEnum, UnspecifiedPlatform


class NoGpu(UnspecifiedPlatform):
    _enum = PlatformEnum.OOT
    device_type = device_name = "cpu"
    dist_backend = "gloo"

    @classmethod
    def support_hybrid_kv_cache(cls):
        return True

    @classmethod
    def get_attn_backend_cls(cls, *_arguments, **_options):
        return "vllm.v1.attention.backends.triton_attn.TritonAttentionBackend"


vllm.platforms._current_platform = NoGpu()


def cache_config(config):
    import torch
    from vllm.config import get_layers_from_vllm_config, set_current_vllm_config
    from vllm.distributed import init_distributed_environment, initialize_model_parallel
    from vllm.model_executor.layers.attention_layer_base import AttentionLayerBase
    from vllm.model_executor.model_loader.utils import initialize_model
    from vllm.utils.torch_utils import set_default_torch_dtype
    from vllm.v1.core.kv_cache_utils import get_kv_cache_configs

    with set_current_vllm_config(config), tempfile.TemporaryDirectory() as folder:
        init_distributed_environment(1, 0, f"file://{folder}/group", 0, "gloo")
        initialize_model_parallel(1, 1)
        with set_default_torch_dtype(config.model_config.dtype), torch.device("meta"):
            initialize_model(config)
        NoGpu.update_block_size_for_backend(config)
        layers = get_layers_from_vllm_config(config, AttentionLayerBase)
        specs = {name: spec for name, layer in layers.items() if (spec := layer.get_kv_cache_spec(config))}
        return get_kv_cache_configs(config, [specs], [2**36])[0]


def main():
    from vllm.engine.arg_utils import AsyncEngineArgs
    from vllm.entrypoints.openai.cli_args import make_arg_parser
    from vllm.utils.argparse_utils import FlexibleArgumentParser
    from vllm.v1.kv_offload.factory import OffloadingSpecFactory

    arguments = make_arg_parser(FlexibleArgumentParser()).parse_args(sys.argv[1:])
    arguments.model = arguments.model_tag
    config = AsyncEngineArgs.from_cli_args(arguments).create_engine_config()
    spec = OffloadingSpecFactory.create_spec(config, cache_config(config))
    manager = spec.get_manager()
    tiers = [type(tier).__name__ for tier in manager.secondary_tiers]
    manager.shutdown()
    found = {
        "version": vllm.__version__,
        "file_bytes": spec.kv_bytes_per_offloaded_block,
        "cpu_blocks": spec.num_blocks,
    }
    print(json.dumps({**found, "tiers": tiers, "prefix_caching": config.cache_config.enable_prefix_caching}))


if __name__ == "__main__":
    main()
