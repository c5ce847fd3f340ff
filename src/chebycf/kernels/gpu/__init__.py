"""The back end on PyTorch, with Triton kernels. Only a device other than "cpu" imports it."""
