"""This package runs int8 decoders on an x86 CPU in the studio's own kernels. The OpenVINO engine hands them over."""
