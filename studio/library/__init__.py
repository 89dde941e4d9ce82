"""This package stores everything that the user has made, in the data folder.

- Takes: `takes` saves and finds them, `take` exports one, `take_records` reads and writes their JSON records, and
  `take_index` keeps the SQLite index.
- Voices: `voices` saves and finds them, and `voice` is one of them.
- Narrations: `narrations` saves their versions, `narration_records` defines what is stored, and `passages` caches the
  audio of each passage.
- Recipes: `recipe_files` reads them from files, `sharing` strips what is private, and `presets` and `loras` keep those.
- The data folder itself: `data_folder` chooses it, and `folder_move` moves it.
"""
