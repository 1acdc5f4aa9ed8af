"""The main job on files and pipes."""
