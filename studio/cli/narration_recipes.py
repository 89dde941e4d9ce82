"""How the `render` command checks and runs a recipe of the task `narrate`."""

from dataclasses import dataclass
from pathlib import Path

from studio.cli.narrate import run_narration
from studio.core.errors import InputError
from studio.core.recipe import Recipe
from studio.library.export_options import ExportOptions
from studio.library.narration_records import NarrationOptions
from studio.narration.book_tags import chosen_tags
from studio.narration.job import NarrationJob
from studio.narration.outputs import AudioOutput, NarrationOutputs
from studio.narration.service import NarrationService


@dataclass(frozen=True)
class NarrationRecipes:
    """Applies the flags of one `render` command to its narrations."""

    service: NarrationService
    export: ExportOptions
    raw: bool
    on_cluster: bool
    as_json: bool
    download: bool

    def check(self, file: Path, recipe: Recipe, output: Path | None) -> list[Path]:
        """Refuse a recipe that cannot run, and return the files that it reads."""
        if self.raw or self.export.fade_out_s:
            flag = "--raw" if self.raw else "--fade-out"
            raise InputError(f"{flag} does not apply to the narration in {file}; leave it out.")
        if self.on_cluster:
            raise InputError(f"{file} is a narration; spread it over a cluster with: tonewright narrate FILE --ray.")
        job = self._plan(file, recipe)
        self._outputs(output).check_for(job)
        if not self.download:
            self.service.require_consent(job)
        return job.input_files()

    def run(self, file: Path, recipe: Recipe, output: Path | None) -> None:
        job = self._plan(file, recipe)
        run_narration(self.service, job, self._outputs(output), as_json=self.as_json, download=self.download)

    def _plan(self, file: Path, recipe: Recipe) -> NarrationJob:
        try:
            return self.service.plan_recipe(recipe)
        except InputError as error:
            raise InputError(f"{file}: {error}") from None

    def _outputs(self, output: Path | None) -> NarrationOutputs:
        export = self.export
        return NarrationOutputs(
            audio=AudioOutput.parse(output) if output else None,
            with_recipe=export.recipe,
            tags=chosen_tags(NarrationOptions.parse({"title": export.title, "author": export.artist})),
            cover=export.picture,
        )
