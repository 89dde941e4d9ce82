"""The HTTP server, which serves the web UI, the OpenAI-compatible API, the speech WebSocket and the jobs API."""
