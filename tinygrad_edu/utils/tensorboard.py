"""Logs for TensorBoard. tensorboardX writes them, and this file gives it PyTorch's behaviour."""

import io
import os
import time
import wave
from collections.abc import Mapping, Sequence
from types import ModuleType
from typing import Any, NoReturn, Self

import numpy as np
from numpy.typing import ArrayLike, NDArray

from ..engine.tensor import Tensor
from ..extras import import_extra

__all__ = ["SummaryWriter"]

Values = Tensor | ArrayLike
Setting = bool | int | float | str


class SummaryWriter:
    """PyTorch's writer of logs, with `add_scalar`, `add_histogram` and the rest.

    The methods that are not written here are tensorboardX's. It names the folders of `add_scalars`
    and the tags of `add_mesh` in its own way, and its `add_video` has other arguments.
    """

    def __init__(self, log_dir: Any = None, *args: Any, **kwargs: Any) -> None:
        writer = import_extra("tensorboardX", "porting").SummaryWriter
        self._writer = writer(log_dir and str(log_dir), *args, **kwargs)
        self.log_dir: str = self._writer.logdir

    def get_logdir(self) -> str:
        """The folder that holds the logs."""
        return self.log_dir

    def add_scalar(
        self,
        tag: str,
        scalar_value: Values,
        global_step: int | None = None,
        walltime: float | None = None,
        new_style: bool = False,
        double_precision: bool = False,
    ) -> None:
        """Log one number. `new_style` stores it as a tensor, which may have double precision."""
        if (array := _array(scalar_value)).size != 1:
            raise ValueError(f"add_scalar expected one number for {tag!r}, but got {array.shape}")
        fields: dict[str, object] = {"simple_value": float(array.item())}
        if new_style:
            fields = _tensor_fields(array.astype("d" if double_precision else "f").squeeze())
            fields["metadata"] = {"plugin_data": {"plugin_name": "scalars"}}
        self._write(_summary(**fields), tag, global_step, walltime)

    def add_tensor(
        self,
        tag: str,
        tensor: Values,
        global_step: int | None = None,
        walltime: float | None = None,
    ) -> None:
        """Log every element of a tensor."""
        metadata = {"plugin_data": {"plugin_name": "tensor"}}
        summary = _summary(**_tensor_fields(_array(tensor)), metadata=metadata)
        self._write(summary, tag, global_step, walltime)

    def add_histogram(
        self,
        tag: str,
        values: Values,
        global_step: int | None = None,
        bins: str | ArrayLike = "tensorflow",
        walltime: float | None = None,
        max_bins: int | None = None,
    ) -> None:
        """Log how the values are distributed. `bins` is "tensorflow", or as in `np.histogram`."""
        if isinstance(bins, str) and bins == "tensorflow":
            bins = self._writer.default_bins
        summary = _module("summary").histogram(tag, _array(values), bins, max_bins)
        self._write(summary, tag, global_step, walltime)

    def add_image(
        self,
        tag: str,
        img_tensor: Values,
        global_step: int | None = None,
        walltime: float | None = None,
        dataformats: str = "CHW",
    ) -> None:
        """Log a picture. Its values are uint8, or else they are clipped to the range 0 to 1."""
        summary = _module("summary").image(tag, _pixels(img_tensor), dataformats=dataformats)
        self._write(summary, tag, global_step, walltime)

    def add_images(
        self,
        tag: str,
        img_tensor: Values,
        global_step: int | None = None,
        walltime: float | None = None,
        dataformats: str = "NCHW",
    ) -> None:
        """Log a batch of pictures as one grid."""
        self.add_image(tag, img_tensor, global_step, walltime, dataformats)

    def add_image_with_boxes(
        self,
        tag: str,
        img_tensor: Values,
        box_tensor: Values,
        global_step: int | None = None,
        walltime: float | None = None,
        rescale: float = 1,
        dataformats: str = "CHW",
        labels: Sequence[str] | None = None,
    ) -> None:
        """Log a picture with boxes on it. A box is a row (left, top, right, bottom)."""
        image, boxes = _pixels(img_tensor), _array(box_tensor)
        self._writer.add_image_with_boxes(
            tag, image, boxes, _plain(global_step), walltime, dataformats, labels, rescale=rescale
        )

    def add_audio(
        self,
        tag: str,
        snd_tensor: Values,
        global_step: int | None = None,
        sample_rate: int = 44100,
        walltime: float | None = None,
    ) -> None:
        """Log a sound of shape (1, length) or (length,). It is clipped to the range -1 to 1."""
        if (samples := _array(snd_tensor).squeeze()).ndim != 1:
            raise ValueError(
                f"add_audio expected one channel for {tag!r}, but got {samples.shape}: "
                "take the mean of the channels"
            )
        file = io.BytesIO()
        with wave.open(file, "wb") as sound:
            sound.setparams((1, 2, sample_rate, len(samples), "NONE", ""))
            sound.writeframes((samples.clip(-1, 1) * 32767).astype(np.int16).tobytes())
        audio = {
            "sample_rate": sample_rate,
            "num_channels": 1,
            "length_frames": len(samples),
            "encoded_audio_string": file.getvalue(),
            "content_type": "audio/wav",
        }
        self._write(_summary(audio=audio), tag, global_step, walltime)

    def add_hparams(
        self,
        hparam_dict: Mapping[str, Setting | Tensor | None],
        metric_dict: Mapping[str, Values],
        hparam_domain_discrete: Mapping[str, Sequence[Setting]] | None = None,
        run_name: str | None = None,
        global_step: int | None = None,
    ) -> None:
        """Log the hyperparameters of a run and its results, in the subfolder `run_name`.

        `hparam_domain_discrete` lists the values that a hyperparameter may have.
        """
        settings = {
            name: value.item() if isinstance(value, Tensor | np.generic) else value
            for name, value in hparam_dict.items()
        }
        experiment, start, end = _module("summary").hparams(settings, metric_dict)
        plugin = experiment.value[0].metadata.plugin_data
        content = _module("proto.plugin_hparams_pb2").HParamsPluginData.FromString(plugin.content)
        for info in content.experiment.hparam_infos:
            if hparam_domain_discrete and info.name in hparam_domain_discrete:
                info.domain_discrete.extend(hparam_domain_discrete[info.name])
        plugin.content = content.SerializeToString()
        with SummaryWriter(os.path.join(self.log_dir, run_name or str(time.time()))) as run:
            for summary in (experiment, start, end):
                run._write(summary, summary.value[0].tag, global_step, None)
            for name, value in metric_dict.items():
                run.add_scalar(name, value, global_step)

    def add_graph(self, *args: Any, **kwargs: Any) -> NoReturn:
        """Raises, since only PyTorch's compiler can make that graph."""
        raise NotImplementedError("add_graph needs PyTorch's compiler: see tg.study for pictures")

    def _write(self, summary: Any, tag: str, step: int | None, walltime: float | None) -> None:
        summary.value[0].tag = tag  # as it was given: tensorboardX turns "a b" into "a_b"
        self._writer._get_file_writer().add_summary(summary, step, walltime)

    def __getattr__(self, name: str) -> Any:
        method = getattr(vars(self).get("_writer"), name)
        return lambda *args, **kwargs: method(*map(_plain, args), **_plain(kwargs))

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *error: object) -> None:
        self._writer.close()


def _module(name: str) -> ModuleType:
    return import_extra(f"tensorboardX.{name}", "porting")


def _summary(**fields: object) -> Any:
    """TensorBoard's record of one value. A dict in `fields` becomes a nested record."""
    return _module("proto.summary_pb2").Summary(value=[fields])


def _tensor_fields(array: NDArray[Any]) -> dict[str, object]:
    """The fields that hold an array in such a record."""
    name = array.dtype.name
    dtype = {"float32": "float", "float64": "double"}.get(name, name)
    field = dtype if dtype in ("float", "double", "int64", "bool") else "int"
    tensor = {"dtype": f"DT_{dtype.upper()}", f"{field}_val": array.ravel().tolist()}
    if array.ndim:
        tensor["tensor_shape"] = {"dim": [{"size": size} for size in array.shape]}
    return {"tensor": tensor}


def _pixels(image: Values) -> NDArray[np.uint8]:
    array = _array(image)
    if array.dtype == np.uint8:
        return array
    return (array.astype(np.float32) * 255).clip(0, 255).astype(np.uint8)


def _array(values: Values) -> NDArray[Any]:
    return np.asarray(_plain(values))


def _plain(value: Any) -> Any:
    if isinstance(value, dict):
        return {key: _plain(item) for key, item in value.items()}
    return value.numpy() if isinstance(value, Tensor) else value
