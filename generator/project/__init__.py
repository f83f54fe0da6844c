"""Makes a folder that is ready to build: options, toolchain, sources, Ninja file and packages."""
