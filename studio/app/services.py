"""This module is the one place where the studio's services are put together and closed."""

from studio.app.loras import LoraService
from studio.core.files import delete_abandoned_scratch_files
from studio.core.paths import Paths
from studio.hardware.planner import PlanPreference
from studio.jobs.estimates import TimeEstimator
from studio.jobs.loading import ModelLoader
from studio.jobs.models import ModelService
from studio.jobs.preparation import ModelPreparer
from studio.jobs.queue import JobQueue
from studio.jobs.render import RenderService
from studio.jobs.resolve import RecipeResolver
from studio.jobs.speech.transcriber import Transcriber
from studio.jobs.speech.voice_builder import VoiceBuilder
from studio.jobs.speech.voice_catalog import VoiceCatalog
from studio.jobs.transcription import TranscriptionService
from studio.library.data_folder import DataFolderLock
from studio.library.narrations import NarrationLibrary
from studio.library.presets import PresetLibrary
from studio.library.takes import TakeLibrary
from studio.library.transcripts import TranscriptLibrary
from studio.library.voices import VoiceLibrary
from studio.narration.planning import NarrationPlanner
from studio.narration.service import NarrationService
from studio.streaming.service import StreamService


class Services:
    """Builds every service for one data folder, and closes them together.

    It does no work of its own. Pass a tab or a command the services that it uses, rather than this object.
    """

    def __init__(self, paths: Paths, preference: PlanPreference, estimator: TimeEstimator | None = None) -> None:
        """Open the data folder. `estimator` lets a temporary folder add its timings to those of the real one."""
        delete_abandoned_scratch_files()
        self._folder_lock = DataFolderLock(paths.home)
        self.paths = paths

        self.takes = TakeLibrary(paths.library)
        self.narrations = NarrationLibrary(paths.library)
        self.transcripts = TranscriptLibrary(paths.library)
        self.presets = PresetLibrary(paths.presets)
        self.voices = VoiceLibrary(paths.library)
        self.voices.finish_deleting()

        self.queue = JobQueue()  # one job at a time, since each uses every core
        self.models = ModelService(paths, preference)
        self.loras = LoraService(paths, self.models, self.queue, self.takes, self.presets)
        loader = ModelLoader(self.models)
        self.transcriber = Transcriber(loader)
        self.voice_builder = VoiceBuilder(self.voices, self.transcriber, self.queue)

        estimator = estimator or TimeEstimator(paths.timings)
        self.resolver = RecipeResolver(paths, self.takes, self.voices, self.models)
        self.renderer = RenderService(self.resolver, loader, self.transcriber, estimator, self.queue, self.takes)
        self.voice_catalog = VoiceCatalog(self.voices, self.resolver, self.models, self.renderer, self.queue)
        self.transcription = TranscriptionService(self.resolver, loader, estimator, self.queue, self.transcripts)
        self.streams = StreamService(self.resolver, loader, self.transcriber, estimator, self.queue)
        self.preparer = ModelPreparer(self.resolver, loader, self.queue, self.streams.is_speaking)
        narration_planner = NarrationPlanner(
            self.resolver, self.models.planner, estimator, self.voices, self.takes, self.narrations.files, paths
        )
        self.narration_service = NarrationService(
            self.narrations,
            narration_planner,
            self.models,
            self.transcriber,
            self.renderer.batch_runner,
            self.queue,
            paths,
        )

    def close(self) -> None:
        """End every stream and job, unload the models, and release the data folder."""
        queues = (self.queue, self.models.transfers, self.models.preparations)
        self.streams.close()
        for queue in queues:
            queue.stop()
        self.models.pool.close()
        for queue in queues:
            queue.stop()  # a download that has just ended may have started a preparation
            queue.join()
        self.models.pool.close()  # a job may have been starting a worker
        self._folder_lock.close()
