"""Sets up each music task's starting noise and sampler. All of them yield the latents after every network call."""

from collections.abc import Callable, Iterable, Iterator

import torch
import torch.nn.functional as F
from torch import Tensor

from studio.families.ace_step import sampling
from studio.families.ace_step.conditioning import EditDenoiser, GuidedDenoiser
from studio.families.ace_step.frame_layout import FrameLayout
from studio.families.ace_step.options import (
    Audio2AudioOptions,
    EditOptions,
    ExtendOptions,
    MusicOptions,
    RepaintOptions,
    RetakeOptions,
)
from studio.families.ace_step.song_options import SampledOptions


def seeded_generator(seed: int | None) -> torch.Generator:
    assert seed is not None, "the options have no seed; call make_repeatable first"
    return torch.Generator().manual_seed(seed)


def music(guided: GuidedDenoiser, shape: tuple[int, ...], options: MusicOptions) -> Iterator[Tensor]:
    """Sample a new song from noise. A retake blends other noise into the first take's."""
    generator = seeded_generator(options.seed)
    noise = torch.randn(shape, generator=generator)
    for seed, variance in options.variations() if isinstance(options, RetakeOptions) else ():
        noise = sampling.blend_noise(noise, torch.randn(shape, generator=seeded_generator(seed)), variance)
    return _sample(guided, noise, generator, options)


def repaint(guided: GuidedDenoiser, source: Tensor, layout: FrameLayout, options: RepaintOptions) -> Iterator[Tensor]:
    """Sample one span of the source again, and keep the rest."""
    noise, other = (
        torch.randn(source.shape, generator=seeded_generator(seed)) for seed in (options.seed, options.retake_seed)
    )
    varied = torch.where(
        _frame_mask(layout.frames, layout.changes()), sampling.blend_noise(noise, other, options.variance), noise
    )
    return _inpaint(guided, source, varied, layout, options.noise_levels())


def extend(guided: GuidedDenoiser, source: Tensor, layout: FrameLayout, options: ExtendOptions) -> Iterator[Tensor]:
    """Sample new frames before and after the source."""
    longest = max(layout.source_frames, layout.before, layout.after)
    other = torch.randn(*source.shape[:-1], longest, generator=seeded_generator(options.retake_seed))
    middle = torch.randn(source.shape, generator=seeded_generator(options.seed))
    noise = torch.cat([other[..., : layout.before], middle, other[..., longest - layout.after :]], -1)
    return _inpaint(guided, F.pad(source, (layout.before, layout.after)), noise, layout, options.noise_levels())


def audio2audio(
    guided: GuidedDenoiser, source: Tensor, layout: FrameLayout, options: Audio2AudioOptions
) -> Iterator[Tensor]:
    """Add noise to the source, and sample from there with the new prompt."""
    generator = seeded_generator(options.seed)
    start = sampling.add_noise(source, torch.randn(source.shape, generator=generator), options.added_noise())
    return _sample_by_window(
        source, layout, lambda _, visible, __: _sample(guided, start[..., visible], generator, options)
    )


def edit(
    old: EditDenoiser, new: EditDenoiser, source: Tensor, layout: FrameLayout, options: EditOptions
) -> Iterator[Tensor]:
    """Move the source from the old prompt to the new one with FlowEdit, then finish with plain sampling."""
    generator = seeded_generator(options.seed)
    (editing, finishing) = options.phases()

    def steps(_song: Tensor, visible: slice, _mask: Tensor) -> Iterator[Tensor]:
        part = source[..., visible]
        draws = options.edit_average
        x = yield from sampling.flow_edit(old.velocity(), new.velocity(momentum=0), part, editing, draws, generator)
        if len(finishing) > 1:
            x = x + finishing[0] * (torch.randn(part.shape, generator=generator) - part)
            yield from sampling.euler(new.velocity(), x, finishing, omega=0)

    return _sample_by_window(source, layout, steps)


def _sample(guided: GuidedDenoiser, x: Tensor, generator: torch.Generator, options: SampledOptions) -> Iterator[Tensor]:
    if options.scheduler == "pingpong":
        return sampling.pingpong(guided.velocity(), x, options.noise_levels(), generator)
    sampler = sampling.heun if options.scheduler == "heun" else sampling.euler
    return sampler(guided.velocity(), x, options.noise_levels(), options.omega)


def _inpaint(
    guided: GuidedDenoiser, song: Tensor, noise: Tensor, layout: FrameLayout, sigmas: list[float]
) -> Iterator[Tensor]:
    def steps(so_far: Tensor, visible: slice, mask: Tensor) -> Iterator[Tensor]:
        return sampling.inpaint(guided.velocity(), so_far[..., visible].clone(), noise[..., visible], mask, sigmas)

    return _sample_by_window(song, layout, steps)


def _sample_by_window(
    song: Tensor, layout: FrameLayout, steps: Callable[[Tensor, slice, Tensor], Iterator[Tensor]]
) -> Iterator[Tensor]:
    """Run `steps(song so far, visible frames, mask of those to change)` in each window, keeping only the changes."""
    song = song.clone()
    for window in layout.windows():
        visible = slice(window.visible.start, window.visible.stop)
        mask = _frame_mask(layout.frames, window.changed)[visible]
        for x in steps(song, visible, mask):
            song[..., visible] = torch.where(mask, x, song[..., visible])
            yield song


def _frame_mask(frames: int, spans: Iterable[range]) -> Tensor:
    mask = torch.zeros(frames, dtype=torch.bool)
    for span in spans:
        mask[span.start : span.stop] = True
    return mask
