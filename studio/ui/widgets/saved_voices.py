"""The list of saved voices on the Voice cloning tab."""

from collections.abc import Iterator

import gradio as gr

from studio.app.services import Services
from studio.ui.look import html
from studio.ui.widgets.feed import Item, feed


def saved_voices_feed(services: Services) -> gr.HTML:
    def items(_search: str, _pages: int) -> Iterator[Item]:
        voices = services.voices.saved()
        for voice in voices:
            yield voice.id, html("voice", voice=voice, default=services.resolver.defaults.is_default(voice))
        if not voices:
            yield "empty", html("notice", text="Voices that you save work with every model.", kind="empty")

    def delete(voice_id: str) -> str:
        voice = services.voices.get(voice_id)
        return services.resolver.defaults.remove_voice(voice) if voice else ""

    return feed("voices", items, {"delete": delete})
