"""Finding a model's files, and loading them."""

import json
from pathlib import Path
from typing import Any

from huggingface_hub import constants, hf_hub_download, try_to_load_from_cache
from huggingface_hub.errors import LocalEntryNotFoundError

from dynallm.errors import UserError
from dynallm.lm.digests import digest_of

# Some machines set this to years, meaning no limit. httpcore2 2.19 raises OverflowError from 25 days on.
constants.HF_HUB_ETAG_TIMEOUT = min(constants.HF_HUB_ETAG_TIMEOUT, 24 * 3600)


def revision_of(name: str) -> str:
    """Returns the commit of a hub model, or a digest of a folder's files. A downloaded model needs no network."""
    folder = Path(name).expanduser()
    if folder.is_dir():
        if not (folder / "config.json").is_file():
            raise UserError(f"The folder {name!r} holds no config.json. Give a folder written by save_pretrained.")
        return digest_of(folder)
    try:
        cached = try_to_load_from_cache(name, "config.json")
        return Path(cached if isinstance(cached, str) else hf_hub_download(name, "config.json")).parent.name
    except (OSError, ValueError) as error:
        offline = isinstance(error, LocalEntryNotFoundError) and not getattr(error.__cause__, "response", None)
        cause = (
            "it is not on disk and there is no network connection to Hugging Face"
            if offline
            else "it is neither a folder nor a model that Hugging Face will give you"
        )
        raise UserError(
            f"Cannot get the model {name!r}: {cause}. Check the name (such as HuggingFaceTB/SmolLM2-135M-Instruct), "
            "your connection and, for a gated model, HF_TOKEN; or give a local folder with --model."
        ) from error


def config_of(name: str, revision: str) -> dict[str, Any]:
    """Returns the model's config.json, which `revision_of` has put on disk."""
    folder = Path(name).expanduser()
    path = folder / "config.json" if folder.is_dir() else try_to_load_from_cache(name, "config.json", revision=revision)
    try:
        return dict(json.loads(Path(str(path)).read_bytes()))
    except (OSError, TypeError, ValueError) as error:
        raise UserError(f"Cannot read the config.json of {name!r}: {error}. Choose another --model.") from error


def load(name: str, revision: str, device: str, dtype: str) -> tuple[Any, Any]:
    """Returns the model and its tokenizer."""
    import transformers  # This takes seconds, which a run whose answers are all cached does not spend.
    from safetensors import SafetensorError

    from dynallm.lm.quantization import quantize

    source = _source(name, revision)
    transformers.logging.disable_progress_bar()
    try:
        tokenizer = transformers.AutoTokenizer.from_pretrained(**source)
        # In the checkpoint's own dtype the files are only mapped, so quantizing needs no second copy in memory.
        stored = "auto" if dtype == "int8" else dtype
        # By default, transformers would fetch native code from the hub and run it.
        model: Any = transformers.AutoModelForCausalLM.from_pretrained(**source, dtype=stored, use_kernels=False)
    except ImportError as error:
        reason = " ".join(str(error).split())
        raise UserError(f"The model {name!r} needs a library that is not installed: {reason}") from error
    except (OSError, ValueError, NotImplementedError, SafetensorError) as error:
        reason = str(error).partition("\n")[0]
        raise UserError(f"Cannot load {name!r} as a causal language model: {reason} Choose another --model.") from error
    return (quantize(model) if dtype == "int8" else model.to(device)).eval(), tokenizer


def count_weights(name: str, revision: str) -> int:
    """Returns the number of a model's weights, from its configuration alone."""
    import torch
    import transformers

    with torch.device("meta"):
        config = transformers.AutoConfig.from_pretrained(**_source(name, revision))
        return int(transformers.AutoModelForCausalLM.from_config(config).num_parameters())


def _source(name: str, revision: str) -> dict[str, Any]:
    """Code that ships with a checkpoint is never run."""
    given = Path(name).expanduser()
    folder = given if given.is_dir() else _downloaded(name, revision)
    return {
        "pretrained_model_name_or_path": str(folder or name),
        **({} if folder else {"revision": revision}),
        "trust_remote_code": False,
    }


def _downloaded(name: str, revision: str) -> Path | None:
    """Given a name, transformers asks the hub about optional files, and with no network it retries for minutes."""
    config = try_to_load_from_cache(name, "config.json", revision=revision)
    if not isinstance(config, str):
        return None
    folder = Path(config).parent
    index = folder / "model.safetensors.index.json"
    weights = set(json.loads(index.read_bytes())["weight_map"].values()) if index.exists() else {"model.safetensors"}
    return (
        folder
        if all((folder / file).exists() for file in ("tokenizer_config.json", "tokenizer.json", *weights))
        else None
    )
