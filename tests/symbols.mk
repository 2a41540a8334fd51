# The symbol tests compile their binaries, and hold the answers against LLVM's tools.
CI_PACKAGES += gcc-aarch64-linux-gnu g++-aarch64-linux-gnu gcc-arm-linux-gnueabihf lld llvm libdebuginfod1 \
	python3.11-dbg dwz zstd llvm-19 golang-go rustc qemu-user libc6-dev-armhf-cross
