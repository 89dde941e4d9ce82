"""Each task as a sampler with its own start. All yield the latents after every call of the network."""

from collections.abc import Callable, Iterable, Iterator

import torch
import torch.nn.functional as F
from torch import Tensor

from studio.families.ace_step import sampling
from studio.families.ace_step.canvas import Canvas
from studio.families.ace_step.conditioning import AlwaysGuided, Guided
from studio.families.ace_step.options import (
    Audio2AudioOptions,
    EditOptions,
    ExtendOptions,
    MusicOptions,
    RepaintOptions,
    RetakeOptions,
)
from studio.families.ace_step.song_options import SampledOptions


def seeded(seed: int | None) -> torch.Generator:
    assert seed is not None, "the options were not settled"
    return torch.Generator().manual_seed(seed)


def music(guided: Guided, shape: tuple[int, ...], options: MusicOptions) -> Iterator[Tensor]:
    generator = seeded(options.seed)
    noise = torch.randn(shape, generator=generator)
    for seed, variance in options.variations() if isinstance(options, RetakeOptions) else ():
        noise = sampling.blended(noise, torch.randn(shape, generator=seeded(seed)), variance)
    return _sample(guided, noise, generator, options)


def repaint(guided: Guided, source: Tensor, canvas: Canvas, options: RepaintOptions) -> Iterator[Tensor]:
    noise, other = (torch.randn(source.shape, generator=seeded(seed)) for seed in (options.seed, options.retake_seed))
    varied = torch.where(
        _mask(canvas.frames, canvas.changes()), sampling.blended(noise, other, options.variance), noise
    )
    return _inpaint(guided, source, varied, canvas, options.noise_levels())


def extend(guided: Guided, source: Tensor, canvas: Canvas, options: ExtendOptions) -> Iterator[Tensor]:
    longest = max(canvas.source_frames, canvas.before, canvas.after)
    other = torch.randn(*source.shape[:-1], longest, generator=seeded(options.retake_seed))
    middle = torch.randn(source.shape, generator=seeded(options.seed))
    noise = torch.cat([other[..., : canvas.before], middle, other[..., longest - canvas.after :]], -1)
    return _inpaint(guided, F.pad(source, (canvas.before, canvas.after)), noise, canvas, options.noise_levels())


def audio2audio(guided: Guided, source: Tensor, canvas: Canvas, options: Audio2AudioOptions) -> Iterator[Tensor]:
    generator = seeded(options.seed)
    start = sampling.noised(source, torch.randn(source.shape, generator=generator), options.added_noise())
    return _by_window(source, canvas, lambda _, heard, __: _sample(guided, start[..., heard], generator, options))


def edit(
    old: AlwaysGuided, new: AlwaysGuided, source: Tensor, canvas: Canvas, options: EditOptions
) -> Iterator[Tensor]:
    generator, (editing, finishing) = seeded(options.seed), options.phases()

    def steps(_song: Tensor, heard: slice, _mask: Tensor) -> Iterator[Tensor]:
        part, draws = source[..., heard], options.edit_average
        x = yield from sampling.flow_edit(old.velocity(), new.velocity(momentum=0), part, editing, draws, generator)
        if len(finishing) > 1:
            x = x + finishing[0] * (torch.randn(part.shape, generator=generator) - part)
            yield from sampling.euler(new.velocity(), x, finishing, omega=0)

    return _by_window(source, canvas, steps)


def _sample(guided: Guided, x: Tensor, generator: torch.Generator, options: SampledOptions) -> Iterator[Tensor]:
    if options.scheduler == "pingpong":
        return sampling.pingpong(guided.velocity(), x, options.noise_levels(), generator)
    sampler = sampling.heun if options.scheduler == "heun" else sampling.euler
    return sampler(guided.velocity(), x, options.noise_levels(), options.omega)


def _inpaint(guided: Guided, song: Tensor, noise: Tensor, canvas: Canvas, sigmas: list[float]) -> Iterator[Tensor]:
    def steps(so_far: Tensor, heard: slice, mask: Tensor) -> Iterator[Tensor]:
        return sampling.inpaint(guided.velocity(), so_far[..., heard].clone(), noise[..., heard], mask, sigmas)

    return _by_window(song, canvas, steps)


def _by_window(
    song: Tensor, canvas: Canvas, steps: Callable[[Tensor, slice, Tensor], Iterator[Tensor]]
) -> Iterator[Tensor]:
    """Run `steps(song so far, frames heard, mask of those to change)` in each window, keeping only the changes."""
    song = song.clone()
    for window in canvas.windows():
        heard = slice(window.heard.start, window.heard.stop)
        mask = _mask(canvas.frames, window.changed)[heard]
        for x in steps(song, heard, mask):
            song[..., heard] = torch.where(mask, x, song[..., heard])
            yield song


def _mask(frames: int, spans: Iterable[range]) -> Tensor:
    mask = torch.zeros(frames, dtype=torch.bool)
    for span in spans:
        mask[span.start : span.stop] = True
    return mask
