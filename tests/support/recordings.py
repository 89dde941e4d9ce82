"""What to expect of each sample recording."""

SENTENCE_S = 5.74
ACCEPTED = {  # the length, and the warning if there is one
    **dict.fromkeys(
        [
            "plain.wav",
            "phone_memo.m4a",
            "voice_note.ogg",
            "browser_recording.webm",
            "cover_art.mp3",
            "video.mp4",
            "really_m4a.wav",
            "studio_24bit.wav",
            "studio_float.wav",
            "hires_96k.flac",
            "left_channel_silent.wav",
            "phase_inverted.wav",
            "streamed_zero_length.wav",
            "streamed_unknown_length.wav",
            "-голос 录音 (prise n°2) 100%.wav",
        ],
        (SENTENCE_S, ""),
    ),
    "float_over_full_scale.wav": (SENTENCE_S, "lowered"),
    "clipped.wav": (SENTENCE_S, "clipped"),
    "very_quiet.wav": (SENTENCE_S, "raised"),
    "telephone_8k.wav": (SENTENCE_S, "dull"),
    "surround_5_1.wav": (SENTENCE_S, "mixed down"),
    "long_leading_silence.wav": (20 + SENTENCE_S, ""),
    "ends_mid_word.wav": (3.2, ""),
    "one_minute_reading.wav": (64.55, ""),
    "bad_truncated.wav": (3.83, "cut short (3.8 of 5.7 s)"),
}
REFUSED = {
    "bad_empty.wav": "is empty",
    "bad_header_only.wav": "holds no sound",
    "bad_all_silence.wav": "is silent",
    "bad_too_short.wav": "at least 0.3 s",
    "bad_truncated.m4a": "damaged or incomplete",
    "bad_not_audio.mp3": "is not audio",
    "bad_video_without_sound.mp4": "no sound track",
}
