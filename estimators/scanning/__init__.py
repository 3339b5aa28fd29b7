"""What a function's results can depend on, read from its source. Plugins, our steps and the kernel cache use this."""
