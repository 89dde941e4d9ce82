"""The list of saved voices on the Voice cloning tab."""

from collections.abc import Iterator

import gradio as gr

from studio.jobs.workshop import Workshop
from studio.ui.feed import Item, feed
from studio.ui.look import html


def saved_voices_feed(shop: Workshop) -> gr.HTML:
    def items(_search: str, _pages: int) -> Iterator[Item]:
        voices = shop.voices.saved()
        for voice in voices:
            yield voice.id, html("voice", voice=voice, default=shop.defaults.is_default(voice))
        if not voices:
            yield "empty", html("notice", text="Voices that you save work with every model.", kind="empty")

    def delete(voice_id: str) -> str:
        voice = shop.voices.get(voice_id)
        return shop.defaults.remove_voice(voice) if voice else ""

    return feed("voices", items, {"delete": delete})
