"""This engine converts stages to OpenVINO, and runs them on the CPU, an Intel GPU or an NPU."""
