"""Build PyTorch and its companions from source on NVIDIA Jetson boards."""
