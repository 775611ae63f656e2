"""Pretrained weights, fetched once by the driver before any trial starts."""

from pathlib import Path

from toprung.trainables.errors import BadInput, unknown
from toprung.trainables.models import MODELS, TIMM


def timm_name(model: str) -> str | None:
    """What timm calls a model, or None if timm does not build it."""
    if model.startswith(TIMM):
        import timm

        name = model.removeprefix(TIMM)
        if not timm.is_model(name):
            raise BadInput(unknown("timm model", name, timm.list_models()))
        return name
    return MODELS[model].weights if model in MODELS else None


def _repository(model: str, name: str) -> str:
    if model in MODELS:
        return TIMM + name
    import timm.models

    try:
        published = timm.models.get_pretrained_cfg(name)
    except RuntimeError as error:
        raise BadInput(
            f"{model}: {error} Choose from {', '.join(timm.list_pretrained(name.split('.')[0] + '.*'))}"
        ) from None
    if published is None or not published.hf_hub_id:
        raise BadInput(f"{model} has no published weights; set pretrained=false or choose another model")
    return published.hf_hub_id


def fetch_weights(model: str) -> Path | None:
    """The model's ImageNet weights in the Hugging Face cache, downloaded if need be. A user's model finds its own."""
    name = timm_name(model)
    if name is None:
        return None
    from huggingface_hub import hf_hub_download, try_to_load_from_cache

    repository, file = _repository(model, name), "model.safetensors"
    if isinstance(cached := try_to_load_from_cache(repository, file), str):
        return Path(cached)
    try:
        return Path(hf_hub_download(repository, file))
    except Exception as error:
        raise BadInput(
            f"cannot fetch the weights of {model} ({type(error).__name__}); on a machine with a network, run "
            f"`hf download {repository} {file}` and copy its Hugging Face cache here, or set pretrained=false"
        ) from error
