from studio.jobs.playable import PlayableTranscript
from studio.library.transcript import Transcript
from studio.library.transcripts import TranscriptLibrary


def test_a_transcript_is_saved_even_if_the_copy_of_its_sound_has_gone(tmp_path):
    library = TranscriptLibrary(tmp_path)
    playable = PlayableTranscript(library, tmp_path / "emptied")
    playable.save(Transcript("", "memo", "2026-01-01T12:00:00", {}, "memo.wav", "en", 9, (), "torch", "cpu", "fp32"))
    (warning,) = library.require(playable.id).warnings
    assert "could not be kept" in warning
