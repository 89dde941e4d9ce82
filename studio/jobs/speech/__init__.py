"""This package holds the jobs that only speech needs: transcribing, preparing voices and rendering passages."""
